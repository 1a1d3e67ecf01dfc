#pragma once

#include "layers/attention.h"

namespace vevo2 {

struct Qwen2Config {
    int layers;
    Heads heads;
    float epsilon;
    float rope_base;
    int context;
};

// The two end tokens follow the content-style codes in the speech head.
enum class OutputHead { speech, vocabulary };

using LayerAttention = std::function<Tensor*(int layer, Tensor* qkv)>;

// The logits of the rows `kept`, or of all rows if that is null.
Tensor* qwen2(const Scope& net, const Qwen2Config& config, Tensor* tokens, Tensor* kept,
              OutputHead head, const LayerAttention& attend);

}  // namespace vevo2
