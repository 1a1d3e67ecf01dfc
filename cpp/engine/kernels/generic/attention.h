// Attention as two products on the linear layer's tiles. Keys are a packed matrix with a row for
// each position; values are one with a column for each. The softmax is in f32 and runs over a
// chunk of positions at a time, so its memory does not grow with the length.
#pragma once

#include "kernels/generic/tiles.h"
#include "kernels/generic/vector_math.h"

namespace vevo2 {
namespace {

constexpr int64_t chunk_positions = 512;

template <class Visitor>
void with_attention_format(ggml_type type, Visitor visit) {
    if (type == GGML_TYPE_F16) return visit(F16{});
    if (type == GGML_TYPE_F32) return visit(F32{});
    visit(FastestAttention{});
}

template <class Format>
struct Head {
    using Weight = typename Format::Weight;
    const HeadMemory& memory;

    Weight* keys(int64_t first_position) const {
        return reinterpret_cast<Weight*>(memory.data) + first_position * memory.head_size;
    }
    Weight* values(int64_t first_channel, int64_t position) const {
        return keys(memory.capacity) + first_channel * memory.capacity + position * panel_rows;
    }
};

// NeoX RoPE. Calls emit(channel, vector) for the whole head.
template <class Emit>
void rotate(const float* head, const float* rotation, int64_t size, Emit emit) {
    const int64_t half = size / 2;
    for (int64_t i = 0; i < half; i += lanes) {
        const Floats a = load(head + i), b = load(head + half + i);
        const Floats cos = rotation ? load(rotation + i) : splat(1);
        const Floats sin = rotation ? load(rotation + half + i) : splat(0);
        emit(i, a * cos - b * sin);
        emit(half + i, b * cos + a * sin);
    }
}

void remember(const HeadMemory& memory, int64_t position, const float* key, const float* rotation,
              const float* value) {
    with_attention_format(memory.type, [&]<class Format>(Format) {
        constexpr int depth = Format::depth;
        const Head<Format> head{memory};
        const int64_t size = memory.head_size, row = position % panel_rows;

        typename Format::Weight rounded[max_head_size];
        rotate(key, rotation, size,
               [&](int64_t i, Floats x) { Format::store_weights(rounded + i, x); });
        auto* keys = head.keys(position - row) + row * depth;
        for (int64_t i = 0; i < size; i += depth) {
            memcpy(keys + i * panel_rows, rounded + i, depth * sizeof *keys);
        }
        for (int64_t i = 0; i < size; i += lanes) {
            auto* step = head.values(i - i % panel_rows, position - position % depth);
            Format::store_step(step + i % panel_rows * depth, position, load(value + i));
        }
    });
}

// One query's softmax-weighted sum of the values so far, not yet divided by `total`.
struct RunningSum {
    alignas(cache_line) float values[max_head_size] = {};
    float peak = -1e30f;
    float total = 0;
    float decay = 0;  // what the last chunk's new peak did to all earlier terms

    // Scores are in powers of two.
    template <class Format>
    void weigh(float* scores, int64_t count, typename Format::Value* weights) {
        constexpr int64_t batch = batch_vectors * lanes;
        const int64_t padded = divide_up(count, batch) * batch;
        for (int64_t i = count; i < padded; ++i) scores[i] = -1e30f;
        Floats x[batch_vectors];
        VEVO2_EACH(i) x[i] = splat(peak);
        for (int64_t at = 0; at < padded; at += batch) {
            VEVO2_EACH(i) x[i] = max(x[i], load(scores + at + i * lanes));
        }
        const float new_peak = max_of(max(max(x[0], x[1]), max(x[2], x[3])));
        Floats sums = splat(0);
        for (int64_t at = 0; at < padded; at += batch) {
            VEVO2_EACH(i) x[i] = load(scores + at + i * lanes) - splat(new_peak);
            two_to(x);
            VEVO2_EACH(i) Format::store_values(weights + at + i * lanes, x[i]);
            sums += (x[0] + x[1]) + (x[2] + x[3]);
        }
        decay = total == 0 ? 0 : __builtin_exp2f(peak - new_peak);
        peak = new_peak;
        total = total * decay + sum_of(sums);
    }
};

template <class Format>
void attend_tile(const HeadMemory& memory, int64_t positions, const Query* queries, int64_t count) {
    using Value = typename Format::Value;
    constexpr int most = tile_tokens<Format>;
    // The padding keeps the queries' rows in different cache sets.
    constexpr int64_t chunk_stride = chunk_positions + block_size;
    const Head<Format> head{memory};
    const int64_t size = memory.head_size;
    alignas(cache_line) Value scaled[most][max_head_size], weights[most][chunk_stride];
    alignas(cache_line) float scores[most][chunk_stride], partial[most][max_head_size];
    RunningSum sums[most];

    const auto product = [&](const void* panel, const auto& rows, int64_t inputs, float* result,
                             size_t result_stride) {
        auto* bytes = static_cast<const std::byte*>(panel);
        run_tile<Format>({bytes,
                          reinterpret_cast<const std::byte*>(rows),
                          sizeof rows[0],
                          inputs,
                          result,
                          result_stride,
                          {bytes, 0}},
                         count);
    };

    const Floats scale = splat(log2_e / __builtin_sqrtf(size));
    for (int64_t q = 0; q < count; ++q) {
        rotate(queries[q].values, queries[q].rotation, size,
               [&](int64_t i, Floats x) { Format::store_values(scaled[q] + i, x * scale); });
    }
    for (int64_t first = 0; first < positions; first += chunk_positions) {
        const int64_t length = smaller(chunk_positions, positions - first);
        for (int64_t i = 0; i < length; i += panel_rows) {
            product(head.keys(first + i), scaled, size, scores[0] + i, chunk_stride);
        }
        for (int64_t q = 0; q < count; ++q) {
            sums[q].template weigh<Format>(scores[q], length, weights[q]);
        }
        for (int64_t i = 0; i < size; i += panel_rows) {
            product(head.values(i, first), weights, length, partial[0] + i, max_head_size);
        }
        for (int64_t q = 0; q < count; ++q) {
            for (int64_t i = 0; i < size; i += lanes) {
                float* values = sums[q].values + i;
                store(values, fma(load(values), splat(sums[q].decay), load(partial[q] + i)));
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

void attend(const HeadMemory& memory, int64_t positions, const Query* queries, int count) {
    with_attention_format(memory.type, [&]<class Format>(Format) {
        for_each_tile(count, divide_up(count, tile_tokens<Format>),
                      [&](int64_t, int64_t first, int64_t size) {
                          attend_tile<Format>(memory, positions, queries + first, size);
                      });
    });
}

}  // namespace
}  // namespace vevo2
