#include "layers/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "layers/linear.h"
#include "runtime/kernel_node.h"

namespace vevo2 {

void Heads::check(int64_t projection_width) const {
    require(queries > 0 && key_values > 0 && queries % key_values == 0 && size > 0 &&
                size <= projection_width && (queries + 2 * key_values) * size == projection_width,
            "the attention heads do not fit the layers' width");
}

const Kernels* attention_kernels(const Device& device, const Heads& heads) {
    const bool fits = heads.size % block_size == 0 && heads.size <= max_head_size;
    return fits ? device.kernels() : nullptr;
}

Rope::Rope(Graph& graph, const Heads& heads, Tensor* positions, float base)
    : positions_(positions), base_(base) {
    require(!positions || (heads.size % 2 == 0 && base > 0),
            "RoPE needs heads of even size and a positive base");
    if (!positions || !attention_kernels(graph.device(), heads)) return;
    const int64_t half = heads.size / 2, rows = positions->ne[0];
    std::vector<float> frequencies(half);
    for (int64_t i = 0; i < half; ++i) frequencies[i] = 1 / std::pow(base, float(i) / half);
    table_ = graph.kernel_node({GGML_TYPE_F32, heads.size, rows}, {positions}, rows,
                               [=](Tensor* result, int64_t first, int64_t last, int) {
                                   for (int64_t row = first; row < last; ++row) {
                                       float* rotation = row_of(result, row);
                                       for (int64_t i = 0; i < half; ++i) {
                                           const float angle =
                                               row_of<int32_t>(positions)[row] * frequencies[i];
                                           rotation[i] = std::cos(angle);
                                           rotation[half + i] = std::sin(angle);
                                       }
                                   }
                               });
}

Tensor* Rope::apply(ggml_context* context, Tensor* heads) const {
    if (!positions_) return heads;
    return ggml_rope_ext(context, heads, positions_, nullptr, static_cast<int>(heads->ne[0]),
                         GGML_ROPE_TYPE_NEOX, 0, base_, 1, 0, 1, 0, 0);
}

Tensor* head_view(ggml_context* context, Tensor* x, int64_t column, int64_t count, int64_t size) {
    return ggml_view_3d(context, x, size, count, x->ne[1], size * sizeof(float), x->nb[1],
                        column * sizeof(float));
}

Tensor* stock_attention(Graph& graph, Tensor* queries, Tensor* keys, Tensor* values, Tensor* mask,
                        GpuAttention kind) {
    ggml_context* context = graph.context();
    const int64_t width = queries->ne[0] * queries->ne[1], rows = queries->ne[2];
    const float scale = 1 / std::sqrt(float(queries->ne[0]));
    for (Tensor** x : {&queries, &keys, &values}) *x = ggml_permute(context, *x, 0, 2, 1, 3);
    Tensor* attended = ggml_flash_attn_ext(context, queries, keys, values, mask, scale, 0, 0);
    ggml_prec_set_acc(attended, GGML_PREC_F32);
    // A GPU has flash attention for some head sizes only.
    if (!graph.device().is_gpu() ||
        (kind == GpuAttention::flash && graph.device().supports(attended))) {
        return ggml_reshape_2d(context, attended, width, rows);
    }
    Tensor* probs =
        ggml_soft_max_ext(context, stock_product(context, keys, queries), mask, scale, 0);
    attended = stock_product(context, ggml_cont(context, ggml_transpose(context, values)), probs);
    return ggml_cont_2d(context, ggml_permute(context, attended, 0, 2, 1, 3), width, rows);
}

FullAttention::FullAttention(Graph& graph, const Heads& heads, std::vector<int64_t> lengths,
                             ggml_type storage, const Rope& rope, GpuAttention kind)
    : graph_(graph),
      heads_(heads),
      lengths_(std::move(lengths)),
      rope_(rope),
      kind_(kind),
      kernels_(attention_kernels(graph.device(), heads)) {
    if (graph.device().is_gpu() && storage != GGML_TYPE_F32) type_ = GGML_TYPE_F16;
    if (!kernels_) return;
    if (storage != GGML_TYPE_F32) type_ = GGML_TYPE_I16;
    capacity_ = GGML_PAD(std::ranges::max(lengths_), position_step);
    scratch_ =
        graph.input(type_, (2 * heads.size + scale_elements) * capacity_, graph.device().threads());
}

Tensor* FullAttention::operator()(Tensor* qkv) const {
    return kernels_ ? on_kernels(qkv) : on_stock(qkv);
}

Tensor* FullAttention::on_kernels(Tensor* qkv) const {
    // An item is a part of one head's queries. Its keys and values are packed by the thread that
    // uses them, so that they stay in that core's cache.
    constexpr int64_t parts = 8;
    const int64_t items = std::ssize(lengths_) * heads_.queries * parts;
    const auto work = [qkv, kernels = kernels_, heads = heads_, lengths = lengths_,
                       rotations = rope_.table(), scratch = scratch_, capacity = capacity_](
                          Tensor* result, int64_t first, int64_t last, int thread) {
        const HeadCache head_cache{scratch->type, row_of<std::byte>(scratch, thread), heads.size,
                                   capacity};
        for (int64_t item = first; item < last; ++item) {
            const int64_t part = item % parts, sequence = item / parts % std::ssize(lengths);
            const int64_t head = item / parts / std::ssize(lengths), length = lengths[sequence];
            const int64_t start = std::reduce(lengths.begin(), lengths.begin() + sequence);
            for (int64_t i = 0; (item == first || part == 0) && i < length; ++i) {
                const float* row = row_of(qkv, start + i);
                const float* later = row_of(qkv, start + std::min(i + max_queries, length - 1));
                prefetch(later + heads.key_offset(head), heads.size);
                prefetch(later + heads.value_offset(head), heads.size);
                kernels->write_kv(head_cache, i, row + heads.key_offset(head),
                                  row_of(rotations, start + i), row + heads.value_offset(head));
            }
            const int64_t tiles = divide_up(length, max_queries);
            for (int64_t tile = tiles * part / parts; tile < tiles * (part + 1) / parts; ++tile) {
                Query queries[max_queries];
                int count = 0;
                for (int64_t i = tile * max_queries; i < length && count < max_queries; ++i) {
                    const int64_t later = start + std::min(i + max_queries, length - 1);
                    prefetch(row_of(qkv, later) + heads.query_offset(head), heads.size);
                    prefetch(row_of(result, later) + heads.query_offset(head), heads.size);
                    queries[count++] = {row_of(qkv, start + i) + heads.query_offset(head),
                                        row_of(rotations, start + i),
                                        row_of(result, start + i) + heads.query_offset(head)};
                }
                kernels->attend(head_cache, length, queries, count);
            }
        }
    };
    return graph_.kernel_node({GGML_TYPE_F32, heads_.queries * heads_.size, qkv->ne[1]},
                              {qkv, rope_.table(), scratch_}, items, work);
}

Tensor* FullAttention::on_stock(Tensor* qkv) const {
    ggml_context* context = graph_.context();
    const auto view = [&](int64_t column, int64_t count) {
        return head_view(context, qkv, column, count, heads_.size);
    };
    Tensor* queries = rope_.apply(context, view(0, heads_.queries));
    Tensor* keys = rope_.apply(context, view(heads_.key_offset(0), heads_.key_values));
    Tensor* values = view(heads_.value_offset(0), heads_.key_values);
    for (Tensor** x : {&keys, &values}) {
        if (type_ != GGML_TYPE_F32) *x = ggml_cast(context, *x, type_);
    }
    Tensor* joined = nullptr;
    int64_t start = 0;
    for (int64_t length : lengths_) {
        const auto own = [&](Tensor* x) {
            return ggml_view_3d(context, x, x->ne[0], x->ne[1], length, x->nb[1], x->nb[2],
                                start * x->nb[2]);
        };
        Tensor* attended =
            stock_attention(graph_, own(queries), own(keys), own(values), nullptr, kind_);
        joined = joined ? ggml_concat(context, joined, attended, 1) : attended;
        start += length;
    }
    return joined;
}

}  // namespace vevo2
