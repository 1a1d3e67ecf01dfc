#pragma once

#include "models/attention.h"
#include "models/linear.h"

namespace vevo2 {

struct BlockOptions {
    Norm attention_norm;
    Norm mlp_norm;
    Activation activation;
    Tensor* kept_rows = nullptr;  // a last layer goes on with these rows only
};

// The pre-norm block of Qwen2, Whisper and the flow model. `attend` mixes a merged projection.
template <class Attend>
Tensor* transformer_block(const Scope& layer, Tensor* x, const Attend& attend,
                          const BlockOptions& options) {
    Tensor* qkv = layer.expose("qkv", linear(layer["qkv"], x, {.norm = options.attention_norm}));
    Tensor* mixed = layer.expose("attention", attend(qkv));
    if (options.kept_rows) {
        mixed = ggml_get_rows(layer, mixed, options.kept_rows);
        x = ggml_get_rows(layer, x, options.kept_rows);
    }
    x = linear(layer["out"], mixed, {.residual = x});
    x = mlp(layer["mlp"], x,
            {.norm = options.mlp_norm, .activation = options.activation, .residual = x});
    return layer.expose("output", x);
}

inline ggml_type layer_storage(const Weights& weights) {
    return weights.at("layers.0.qkv.weight").type;
}

}  // namespace vevo2
