// Helpers for ggml contexts, and for laying their tensors out one after another in host memory.
#pragma once

#include <ggml-cpp.h>

#include "runtime/error.h"

namespace vevo2 {

using Tensor = ggml_tensor;

// ggml aligns to 32 bytes, which would split half of all AVX-512 loads across two cache lines.
constexpr size_t tensor_alignment = 64;

// A context for the descriptions of `tensors` tensors, whose data lives in device buffers.
inline ggml_context_ptr new_context(size_t tensors, size_t extra_bytes = 0) {
    const ggml_init_params params{tensors * ggml_tensor_overhead() + extra_bytes, nullptr, true};
    return ggml_context_ptr(ggml_init(params));
}

inline size_t padded_bytes(const Tensor* tensor) {
    return GGML_PAD(ggml_nbytes(tensor), tensor_alignment);
}

// Calls visit(tensor, offset).
template <class Visitor>
void for_each_tensor(ggml_context* context, Visitor visit) {
    size_t offset = 0;
    for (Tensor* t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        visit(t, offset);
        offset += padded_bytes(t);
    }
}

inline size_t tensor_bytes(ggml_context* context) {
    size_t bytes = 0;
    for_each_tensor(context, [&](const Tensor* tensor, size_t) { bytes += padded_bytes(tensor); });
    return bytes;
}

inline void place_tensors(ggml_context* context, ggml_backend_buffer_t buffer) {
    auto* start = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer));
    for_each_tensor(context, [&](Tensor* tensor, size_t offset) {
        require(ggml_backend_tensor_alloc(buffer, tensor, start + offset) == GGML_STATUS_SUCCESS,
                "the device refused a tensor");
    });
}

}  // namespace vevo2
