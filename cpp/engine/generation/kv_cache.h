#pragma once

#include "models/qwen2.h"

namespace vevo2 {

// Where each row of a graph stands: which sequence it continues, and at what position.
struct Placement {
    Tensor* slots;
    Tensor* positions;
    Rope rope;
    Tensor* mask;  // stock ggml only: [visible positions, rows]
};

// Every layer's keys and values for `slots` sequences, on the device and written in place.
// Stock ggml has one slot.
class KvCache {
public:
    KvCache(const Device& device, const Qwen2Config& config, ggml_type type, int64_t slots,
            int64_t capacity);

    int64_t slots() const { return data_->ne[1]; }
    int64_t capacity() const { return capacity_; }

    // Stores each row's key and value, then attends to its sequence up to and including itself.
    Tensor* attend(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;

    void copy_slot(int64_t from, int64_t to);

private:
    Tensor* on_kernels(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;
    Tensor* on_stock(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;
    HeadMemory memory(int64_t slot, int layer, int64_t head) const;

    Heads heads_;
    int64_t capacity_;
    const Kernels* kernels_;
    ggml_context_ptr context_;
    Tensor* data_;
    ggml_backend_buffer_ptr buffer_;
};

}  // namespace vevo2
