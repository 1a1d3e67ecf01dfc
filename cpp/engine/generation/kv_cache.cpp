#include "generation/kv_cache.h"

#include <algorithm>

#include "runtime/kernel_node.h"

namespace vevo2 {

KvCache::KvCache(const Device& device, const Qwen2Config& config, ggml_type type, int32_t slots)
    : device_(device),
      heads_(config.heads),
      layers_(config.layers),
      type_(type),
      kernels_(attention_kernels(device, config.heads)),
      slots_(slots) {}

void KvCache::resize(int32_t slot, int64_t capacity) {
    slots_[slot] = {};
    ggml_context_ptr context = new_context(1);
    Tensor* data = ggml_new_tensor_2d(context.get(), type_, heads_.key_values * heads_.size,
                                      2 * layers_ * capacity);
    ggml_backend_buffer_ptr buffer = device_.allocate(context.get());
    slots_[slot] = {capacity, std::move(context), data, std::move(buffer)};
}

void KvCache::clear_slot(int32_t slot, int64_t capacity) {
    if (capacity > slots_[slot].capacity) resize(slot, capacity);
    // Stock ggml multiplies masked positions by zero, so they must not hold NaN. Our kernels ignore
    // them, and leaving the memory untouched keeps it from becoming resident.
    if (!kernels_) ggml_backend_buffer_clear(slots_[slot].buffer.get(), 0);
}

void KvCache::copy_slot(int32_t from, int32_t to) {
    if (capacity(to) != capacity(from)) resize(to, capacity(from));
    ggml_backend_tensor_copy(slots_[from].data, slots_[to].data);
}

HeadCache KvCache::head_cache(int32_t slot, int layer, int64_t head) const {
    const Slot& held = slots_[slot];
    const size_t head_bytes = 2 * heads_.size * held.capacity * held.data->nb[0];
    std::byte* data =
        row_of<std::byte>(held.data) + (layer * heads_.key_values + head) * head_bytes;
    return {type_, data, heads_.size, held.capacity};
}

Tensor* KvCache::attend(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const {
    return kernels_ ? on_kernels(graph, layer, qkv, placement)
                    : on_stock(graph, layer, qkv, placement);
}

Tensor* KvCache::on_kernels(Graph& graph, int layer, Tensor* qkv,
                            const Placement& placement) const {
    Tensor *slots = placement.slots, *positions = placement.positions;
    Tensor* rotations = placement.rope.table();
    const int64_t rows = qkv->ne[1];
    const auto store = [=, this](Tensor*, int64_t first, int64_t last, int) {
        for (int64_t item = first; item < last; ++item) {
            const int64_t head = item / rows, row = item % rows;
            const float* x = row_of(qkv, row);
            kernels_->write_kv(head_cache(row_of<int32_t>(slots)[row], layer, head),
                               row_of<int32_t>(positions)[row], x + heads_.key_offset(head),
                               row_of(rotations, row), x + heads_.value_offset(head));
        }
    };
    Tensor* stored = graph.kernel_node({GGML_TYPE_F32, 16, 1}, {qkv, slots, positions, rotations},
                                       heads_.key_values * rows, store);

    // The query heads that share a key head read it together, unless that leaves threads idle.
    const int64_t group = heads_.queries / heads_.key_values;
    const int64_t spare = graph.device().threads() / (heads_.key_values * rows);
    const int64_t parts = std::clamp(spare, divide_up(group, max_queries), group);
    const auto mix = [=, this](Tensor* result, int64_t first, int64_t last, int) {
        for (int64_t item = first; item < last; ++item) {
            const int64_t part = item % parts, row = item / parts % rows;
            const int64_t head = item / parts / rows;
            Query queries[max_queries];
            int count = 0;
            for (int64_t i = group * part / parts; i < group * (part + 1) / parts; ++i) {
                const int64_t offset = heads_.query_offset(head * group + i);
                queries[count++] = {row_of(qkv, row) + offset, row_of(rotations, row),
                                    row_of(result, row) + offset};
            }
            kernels_->attend(head_cache(row_of<int32_t>(slots)[row], layer, head),
                             row_of<int32_t>(positions)[row] + 1, queries, count);
        }
    };
    return graph.kernel_node({GGML_TYPE_F32, heads_.queries * heads_.size, rows},
                             {qkv, stored, slots, positions, rotations},
                             heads_.key_values * rows * parts, mix);
}

Tensor* KvCache::on_stock(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const {
    ggml_context* context = graph.context();
    Tensor* data = slots_[placement.slot].data;
    const int64_t width = data->ne[0], positions = capacity(placement.slot);
    const size_t row_bytes = data->nb[1];
    const auto store = [&](Tensor* x, int half) {
        Tensor* all = ggml_view_2d(context, data, width, positions, row_bytes,
                                   (2 * layer + half) * positions * row_bytes);
        Tensor* rows = ggml_view_2d(context, x, width, x->ne[2], x->nb[2], 0);
        all = ggml_set_rows(context, all, rows, placement.positions);
        return ggml_view_3d(context, all, heads_.size, heads_.key_values, placement.mask->ne[0],
                            heads_.size * data->nb[0], row_bytes, 0);
    };
    const SplitHeads split(context, qkv, heads_, placement.rope);
    return stock_attention(graph, split.queries, store(split.keys, 0), store(split.values, 1),
                           placement.mask);
}

}  // namespace vevo2
