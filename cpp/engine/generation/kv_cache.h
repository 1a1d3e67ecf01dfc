#pragma once

#include "models/qwen2.h"

namespace vevo2 {

// For each row of a graph, the sequence that it continues and its position in it.
struct Placement {
    Tensor* positions;
    Rope rope;
    Tensor* slots;  // our kernels: one for each row
    int32_t slot;   // stock ggml: one for all, and a mask of [visible positions, rows]
    Tensor* mask;
};

// Every layer's keys and values, on the device and written in place. A slot holds one sequence,
// and grows without disturbing the others.
class KvCache {
public:
    KvCache(const Device& device, const Qwen2Config& config, ggml_type type, int32_t slots);

    int64_t capacity(int32_t slot) const { return slots_[slot].capacity; }
    // Growing a slot moves its memory, so stock graphs built for that slot must then be dropped.
    void clear_slot(int32_t slot, int64_t capacity);
    void copy_slot(int32_t from, int32_t to);

    // Stores each row's key and value, then attends to its sequence up to and including itself.
    Tensor* attend(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;

private:
    struct Slot {
        int64_t capacity = 0;
        ggml_context_ptr context;
        Tensor* data = nullptr;
        ggml_backend_buffer_ptr buffer;
    };

    void resize(int32_t slot, int64_t capacity);
    Tensor* on_kernels(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;
    Tensor* on_stock(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const;
    HeadCache head_cache(int32_t slot, int layer, int64_t head) const;

    const Device& device_;
    Heads heads_;
    int layers_;
    ggml_type type_;
    const Kernels* kernels_;
    std::vector<Slot> slots_;
};

}  // namespace vevo2
