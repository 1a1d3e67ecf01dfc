#include "generation/kv_cache.h"

#include <algorithm>
#include <cstring>

#include "kernels/node.h"

namespace vevo2 {

KvCache::KvCache(const Device& device, const Qwen2Config& config, ggml_type type, int64_t slots,
                 int64_t capacity)
    : heads_(config.heads),
      capacity_(capacity),
      kernels_(attention_kernels(device, config.heads)),
      context_(new_context(1)),
      data_(ggml_new_tensor_2d(context_.get(), type,
                               config.layers * 2 * heads_.key_values * heads_.size * capacity,
                               slots)),
      buffer_(device.allocate(context_.get())) {
    // Stock ggml multiplies masked positions by zero. The kernels drop their scores instead, so
    // memory that no sequence reaches is never touched.
    if (!kernels_) ggml_backend_buffer_clear(buffer_.get(), 0);
}

HeadMemory KvCache::memory(int64_t slot, int layer, int64_t head) const {
    const size_t head_bytes = 2 * heads_.size * capacity_ * data_->nb[0];
    std::byte* data =
        row_of<std::byte>(data_, slot) + (layer * heads_.key_values + head) * head_bytes;
    return {data_->type, data, heads_.size, capacity_};
}

void KvCache::copy_slot(int64_t from, int64_t to) {
    std::memcpy(row_of(data_, to), row_of(data_, from), data_->nb[1]);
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
            kernels_->remember(memory(row_of<int32_t>(slots)[row], layer, head),
                               row_of<int32_t>(positions)[row], x + heads_.key_offset(head),
                               row_of(rotations, row), x + heads_.value_offset(head));
        }
    };
    Tensor* stored = kernel_node(graph, {GGML_TYPE_F32, 16, 1}, {qkv, slots, positions, rotations},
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
            kernels_->attend(memory(row_of<int32_t>(slots)[row], layer, head),
                             row_of<int32_t>(positions)[row] + 1, queries, count);
        }
    };
    return kernel_node(graph, {GGML_TYPE_F32, heads_.queries * heads_.size, rows},
                       {qkv, stored, slots, positions, rotations}, heads_.key_values * rows * parts,
                       mix);
}

Tensor* KvCache::on_stock(Graph& graph, int layer, Tensor* qkv, const Placement& placement) const {
    ggml_context* context = graph.context();
    const int64_t width = heads_.key_values * heads_.size;
    const size_t row_bytes = width * data_->nb[0];
    const auto store = [&](Tensor* x, int half) {
        Tensor* all = ggml_view_2d(context, data_, width, capacity_, row_bytes,
                                   (2 * layer + half) * capacity_ * row_bytes);
        Tensor* rows = ggml_view_2d(context, x, width, x->ne[2], x->nb[2], 0);
        all = ggml_set_rows(context, all, rows, placement.positions);
        return ggml_view_3d(context, all, heads_.size, heads_.key_values, placement.mask->ne[0],
                            heads_.size * data_->nb[0], row_bytes, 0);
    };
    const SplitHeads split(context, qkv, heads_, placement.rope);
    return stock_attention(context, split.queries, store(split.keys, 0), store(split.values, 1),
                           placement.mask);
}

}  // namespace vevo2
