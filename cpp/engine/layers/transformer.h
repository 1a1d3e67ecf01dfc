#pragma once

#include "layers/attention.h"
#include "layers/linear.h"

namespace vevo2 {

struct BlockOptions {
    Norm attention_norm;
    Norm mlp_norm;
    Activation activation;
    Tensor* kept_rows = nullptr;  // the only rows that a last layer needs to finish
    std::function<Tensor*(Tensor*)> cross_attention = {};  // a residual step before the MLP
};

// The pre-norm block of Qwen2, Whisper and the flow model. `attend` takes the QKV projection.
template <class Attend>
Tensor* transformer_block(const Scope& layer, Tensor* x, const Attend& attend,
                          const BlockOptions& options) {
    Tensor* qkv = layer.expose("qkv", linear(layer["qkv"], x, {.norm = options.attention_norm}));
    Tensor* attended = layer.expose("attention", attend(qkv));
    if (options.kept_rows) {
        attended = ggml_get_rows(layer, attended, options.kept_rows);
        x = ggml_get_rows(layer, x, options.kept_rows);
    }
    x = linear(layer["out"], attended, {.residual = x});
    if (options.cross_attention) x = options.cross_attention(x);
    x = mlp(layer["mlp"], x,
            {.norm = options.mlp_norm, .activation = options.activation, .residual = x});
    return layer.expose("output", x);
}

inline Heads checked_heads(const Weights& weights, const Heads& heads) {
    heads.check(weights.at("layers.0.qkv.weight").rows);
    return heads;
}

// For attention in which each query head has a key head of its own.
inline Heads equal_heads(const Weights& weights, int64_t count) {
    const int64_t width = weights.at("layers.0.qkv.weight").columns;
    return checked_heads(weights, {count, count, count > 0 ? width / count : 0});
}

inline ggml_type layer_storage(const Weights& weights) {
    return weights.at("layers.0.qkv.weight").storage.type;
}

}  // namespace vevo2
