// Attention as two products on the linear layer's tiles. Keys are a packed matrix with a row for
// each position; values are one with a column for each. The softmax is in f32 and runs over a
// chunk of positions at a time, so its memory does not grow with the length.
#pragma once

#include "kernels/generic/tiles.h"
#include "kernels/generic/vector_math.h"

namespace vevo2 {
namespace {

constexpr int64_t chunk_positions = 512;
constexpr int64_t batch_lanes = batch_vectors * lanes;
// An int32 sum must not overflow: a chunk's weights add up to at most 2^20, and a value is under
// 2^11.
constexpr float largest_value = 2047;
constexpr float largest_total = (1 << 20) - chunk_positions;

template <class Format>
constexpr bool in_integers = std::is_same_v<Format, Shorts>;

template <class Visitor>
void with_attention_format(ggml_type type, Visitor visit) {
    if (type == GGML_TYPE_F16) return visit(F16{});
    if (type == GGML_TYPE_F32) return visit(F32{});
    visit(Shorts{});
}

template <class Format>
struct Head {
    using Weight = typename Format::Weight;
    const HeadCache& cache;

    Weight* keys(int64_t first_position) const {
        return reinterpret_cast<Weight*>(cache.data) + first_position * cache.head_size;
    }
    Weight* values(int64_t first_channel, int64_t position) const {
        return keys(cache.capacity) + first_channel * cache.capacity + position * panel_rows;
    }
    float* key_scales() const { return reinterpret_cast<float*>(keys(2 * cache.capacity)); }
    float* value_scales() const { return key_scales() + cache.capacity; }
};

// NeoX RoPE and then rounding, for a query or a key. Gives the scale of the result.
template <class Format, class Element>
float rotate(const float* head, const float* rotation, int64_t size, Element* to) {
    const int64_t half = size / 2;
    float rotated[max_head_size];
    for (int64_t i = 0; rotation && i < half; i += lanes) {
        const Floats a = load(head + i), b = load(head + half + i);
        const Floats cos = load(rotation + i), sin = load(rotation + half + i);
        store(rotated + i, a * cos - b * sin);
        store(rotated + half + i, b * cos + a * sin);
    }
    if (rotation) head = rotated;
    if constexpr (in_integers<Format>) {
        return Int16::round_row(size, [&](int64_t i) { return load(head + i); }, to);
    } else {
        for (int64_t i = 0; i < size; i += lanes) Format::store_weights(to + i, load(head + i));
        return 1;
    }
}

// Returns the value's scale. Two positions share each 32-bit word. The even one zeroes the odd
// one's half, which would otherwise hold garbage when the length is odd.
inline float write_integer_value(const Head<Shorts>& head, int64_t position, const float* value) {
    const int64_t size = head.cache.head_size;
    Floats magnitudes = splat(1e-30f);
    for (int64_t i = 0; i < size; i += lanes) magnitudes = max(magnitudes, abs(load(value + i)));
    const float scale = max_of(magnitudes) / largest_value;
    for (int64_t i = 0; i < size; i += lanes) {
        int16_t* to = head.values(i - i % panel_rows, position & ~1) + i % panel_rows * 2;
        Words words = (Words)to_ints(load(value + i) * splat(1 / scale));
        words = position % 2 ? (Words)load_ints(to) | words << 16 : words & 0xffff;
        memcpy(to, &words, sizeof words);
    }
    return scale;
}

void write_kv(const HeadCache& cache, int64_t position, const float* key, const float* rotation,
              const float* value) {
    with_attention_format(cache.type, [&]<class Format>(Format) {
        constexpr int depth = Format::depth;
        const Head<Format> head{cache};
        const int64_t size = cache.head_size, row = position % panel_rows;

        typename Format::Weight rounded[max_head_size];
        [[maybe_unused]] const float key_scale = rotate<Format>(key, rotation, size, rounded);
        auto* keys = head.keys(position - row) + row * depth;
        for (int64_t i = 0; i < size; i += depth) {
            memcpy(keys + i * panel_rows, rounded + i, depth * sizeof *keys);
        }
        if constexpr (in_integers<Format>) {
            // The softmax reads scales in whole batches, past the last position.
            for (int64_t i = 0; position % position_step == 0 && i < position_step; ++i) {
                head.key_scales()[position + i] = 1;
                head.value_scales()[position + i] = 0;
            }
            head.key_scales()[position] = key_scale;
            head.value_scales()[position] = write_integer_value(head, position, value);
        } else {
            for (int64_t i = 0; i < size; i += lanes) {
                auto* to = head.values(i - i % panel_rows, position) + i % panel_rows;
                Format::store_weights(to, load(value + i));
            }
        }
    });
}

inline Floats max_across(const Floats* x) { return max(max(x[0], x[1]), max(x[2], x[3])); }
inline Floats sum_across(const Floats* x) { return (x[0] + x[1]) + (x[2] + x[3]); }

// One query's softmax-weighted sum of the values so far, not yet divided by `total`.
struct OnlineSoftmax {
    alignas(cache_line) float values[max_head_size] = {};
    float score_scale = 0;  // turns a query-key product into a base-2 exponent
    float max_score = -1e30f;
    float total = 0;
    float decay = 0;         // rescales earlier terms after the maximum rises
    float weight_scale = 1;  // of the last chunk's weights

    // Turns the products with `count` keys from `first` on into the weights of their values.
    template <class Format>
    void update(const Head<Format>& head, int64_t first, int64_t count, float* scores,
                typename Format::Value* weights) {
        const int64_t padded = divide_up(count, batch_lanes) * batch_lanes;
        for (int64_t i = count; i < padded; ++i) scores[i] = -1e30f;
        Floats x[batch_vectors], highest = splat(-1e30f);
        for (int64_t at = 0; at < padded; at += batch_lanes) {
            VEVO2_EACH(i) x[i] = load(scores + at + i * lanes);
            if constexpr (in_integers<Format>) {
                VEVO2_EACH(i) x[i] *= load(head.key_scales() + first + at + i * lanes);
                VEVO2_EACH(i) store(scores + at + i * lanes, x[i]);
            }
            highest = max(highest, max_across(x));
        }
        const float chunk_max = max_of(highest) * score_scale;
        const float new_max = max_score > chunk_max ? max_score : chunk_max;

        const Floats scale = splat(score_scale), offset = splat(-new_max);
        Floats sums = splat(0), scaled_sums = splat(0), largest = splat(0);
        for (int64_t at = 0; at < padded; at += batch_lanes) {
            VEVO2_EACH(i) x[i] = fma(load(scores + at + i * lanes), scale, offset);
            exp2(x);
            sums += sum_across(x);
            if constexpr (in_integers<Format>) {
                VEVO2_EACH(i) x[i] *= load(head.value_scales() + first + at + i * lanes);
                VEVO2_EACH(i) store(scores + at + i * lanes, x[i]);
                scaled_sums += sum_across(x);
                largest = max(largest, max_across(x));
            } else {
                VEVO2_EACH(i) store(weights + at + i * lanes, x[i]);
            }
        }
        if constexpr (in_integers<Format>) {
            const Floats by_total = splat(sum_of(scaled_sums) / largest_total);
            weight_scale = max_of(max(splat(1e-37f), max(largest * splat(1.0f / 32767), by_total)));
            const Floats factor = splat(1 / weight_scale);
            for (int64_t i = 0; i < padded; i += lanes)
                store_shorts(weights + i, load(scores + i) * factor);
        }
        decay = total == 0 ? 0 : __builtin_exp2f(max_score - new_max);
        max_score = new_max;
        total = total * decay + sum_of(sums);
    }
};

template <class Format>
void attend_tile(const HeadCache& cache, int64_t positions, const Query* queries, int64_t count) {
    using Value = typename Format::Value;
    constexpr int max_tokens = tile_tokens<Format>;
    // The padding keeps the queries' rows in different cache sets.
    constexpr int64_t chunk_stride = chunk_positions + block_size;
    const Head<Format> head{cache};
    const int64_t size = cache.head_size;
    alignas(cache_line) Value rounded[max_tokens][max_head_size], weights[max_tokens][chunk_stride];
    alignas(cache_line) float scores[max_tokens][chunk_stride], partial[max_tokens][max_head_size];
    OnlineSoftmax sums[max_tokens];

    const auto product = [&](const void* panel, const auto& rows, int64_t inputs, float* result,
                             size_t result_stride) {
        auto* bytes = static_cast<const std::byte*>(panel);
        run_tile<Format>({.panel = bytes,
                          .operand = reinterpret_cast<const std::byte*>(rows),
                          .operand_stride = sizeof rows[0],
                          .inputs = inputs,
                          .sums = result,
                          .sums_stride = result_stride,
                          .ahead = {bytes, 0}},
                         count);
    };

    for (int64_t q = 0; q < count; ++q) {
        using QueryFormat = std::conditional_t<in_integers<Format>, Shorts, F32>;
        const float scale =
            rotate<QueryFormat>(queries[q].values, queries[q].rotation, size, rounded[q]);
        // Above zero even for a query of zeros, so that padding keeps its very low score.
        sums[q].score_scale = (scale + 1e-20f) * log2_e / __builtin_sqrtf(size);
    }
    for (int64_t first = 0; first < positions; first += chunk_positions) {
        const int64_t length = smaller(chunk_positions, positions - first);
        for (int64_t i = 0; i < length; i += panel_rows) {
            product(head.keys(first + i), rounded, size, scores[0] + i, chunk_stride);
        }
        for (int64_t q = 0; q < count; ++q)
            sums[q].update(head, first, length, scores[q], weights[q]);
        for (int64_t i = 0; i < size; i += panel_rows) {
            product(head.values(i, first), weights, length, partial[0] + i, max_head_size);
        }
        for (int64_t q = 0; q < count; ++q) {
            for (int64_t i = 0; i < size; i += lanes) {
                const Floats added = load(partial[q] + i) * splat(sums[q].weight_scale);
                store(sums[q].values + i,
                      fma(load(sums[q].values + i), splat(sums[q].decay), added));
            }
        }
    }
    for (int64_t q = 0; q < count; ++q) {
        const Floats inverse = splat(1 / sums[q].total);
        for (int64_t i = 0; i < size; i += lanes) {
            store(queries[q].result + i, load(sums[q].values + i) * inverse);
        }
    }
}

void attend(const HeadCache& cache, int64_t positions, const Query* queries, int count) {
    with_attention_format(cache.type, [&]<class Format>(Format) {
        for_each_tile(count, divide_up(count, tile_tokens<Format>),
                      [&](int64_t, int64_t first, int64_t size) {
                          attend_tile<Format>(cache, positions, queries + first, size);
                      });
    });
}

}  // namespace
}  // namespace vevo2
