#pragma once

#include "layers/linear.h"

namespace vevo2 {

// A 1-D convolution over rows, with an odd kernel and "same" padding. A row of the weight is
// [tap][channel].
Tensor* convolve(const Scope& scope, Tensor* x, int stride, const LinearOptions& options);

// The ConvNeXt stack of Vocos and of the tokenizers.
Tensor* convnext(const Scope& scope, Tensor* x, int layers);

}  // namespace vevo2
