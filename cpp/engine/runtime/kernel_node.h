// Helpers for the work function of a Graph::kernel_node.
#pragma once

#include <ggml.h>

#include <cstddef>

namespace vevo2 {

// Null for a null tensor.
template <class Value = float>
Value* row_of(const ggml_tensor* tensor, int64_t row = 0) {
    if (!tensor) return nullptr;
    return reinterpret_cast<Value*>(static_cast<std::byte*>(tensor->data) + row * tensor->nb[1]);
}

// For reads a page or more apart, which the hardware prefetcher does not follow.
inline void prefetch([[maybe_unused]] const float* values, [[maybe_unused]] int64_t count) {
#ifdef __GNUC__
    for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(values + i, 0, 2);
#endif
}

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace vevo2
