#pragma once

#include "models/linear.h"

namespace vevo2 {

// Along rows, padded by half the odd kernel size. A row of the weight is [tap][channel].
Tensor* convolve(const Scope& scope, Tensor* x, int stride, const LinearOptions& options);

// The ConvNeXt stack of Vocos and of the tokenizers.
Tensor* convnext(const Scope& scope, Tensor* x, int layers);

}  // namespace vevo2
