#pragma once

#include "runtime/graph.h"

namespace vevo2 {

// A row of the fused QKV projection holds all query heads, then all key heads, then all value
// heads.
struct Heads {
    int64_t queries;
    int64_t key_values;
    int64_t size;

    void check(int64_t projection_width) const;
    int64_t query_offset(int64_t head) const { return head * size; }
    int64_t key_offset(int64_t head) const { return (queries + head) * size; }
    int64_t value_offset(int64_t head) const { return (queries + key_values + head) * size; }
};

// The kernels, if they can do attention with these heads.
const Kernels* attention_kernels(const Device& device, const Heads& heads);

// NeoX RoPE at each row's position, or nothing when `positions` is null.
class Rope {
public:
    Rope(Graph& graph, const Heads& heads, Tensor* positions, float base);

    Tensor* table() const { return table_; }  // for the kernels: a rotation for each row
    Tensor* apply(ggml_context* context, Tensor* heads) const;  // for stock ggml

private:
    Tensor* positions_;
    float base_;
    Tensor* table_ = nullptr;
};

// For stock ggml: `count` heads from a column of each row on, as [size, heads, rows].
Tensor* head_view(ggml_context* context, Tensor* x, int64_t column, int64_t count, int64_t size);

// A GPU's flash attention always sums the values in f16. f32_sums avoids it, for more precision.
enum class GpuAttention { flash, f32_sums };

// Takes [size, heads, rows] and gives [size * heads, rows].
Tensor* stock_attention(Graph& graph, Tensor* queries, Tensor* keys, Tensor* values, Tensor* mask,
                        GpuAttention kind = GpuAttention::flash);

// Unmasked attention within each of a few sequences whose rows lie one after another.
class FullAttention {
public:
    // `storage` is the type of the layers' weights, and sets how exact the products are.
    FullAttention(Graph& graph, const Heads& heads, std::vector<int64_t> lengths, ggml_type storage,
                  const Rope& rope, GpuAttention kind);

    Tensor* operator()(Tensor* qkv) const;

private:
    Tensor* on_kernels(Tensor* qkv) const;
    Tensor* on_stock(Tensor* qkv) const;

    Graph& graph_;
    Heads heads_;
    std::vector<int64_t> lengths_;
    Rope rope_;
    GpuAttention kind_;
    const Kernels* kernels_;
    ggml_type type_ = GGML_TYPE_F32;  // of the keys and values
    int64_t capacity_ = 0;
    Tensor* scratch_ = nullptr;  // one head's keys and values for each thread
};

}  // namespace vevo2
