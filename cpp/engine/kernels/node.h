// Runs our kernels as ggml custom nodes, on ggml's threads.
#pragma once

#include "runtime/graph.h"

namespace vevo2 {

// Does the items [first, last) of a node. It must not throw.
using NodeWork = std::function<void(Tensor* result, int64_t first, int64_t last, int thread)>;

struct NodeShape {
    ggml_type type;
    int64_t width;
    int64_t rows;
};

// `sources` lists every tensor that `work` reads; null entries are skipped.
Tensor* kernel_node(Graph& graph, NodeShape shape, std::vector<Tensor*> sources, int64_t items,
                    NodeWork work);

// Null for a null tensor.
template <class Value = float>
Value* row_of(const Tensor* tensor, int64_t row = 0) {
    if (!tensor) return nullptr;
    return reinterpret_cast<Value*>(static_cast<std::byte*>(tensor->data) + row * tensor->nb[1]);
}

// For reads a page or more apart, which the processor does not foresee.
inline void prefetch([[maybe_unused]] const float* values, [[maybe_unused]] int64_t count) {
#ifdef __GNUC__
    for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(values + i, 0, 2);
#endif
}

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace vevo2
