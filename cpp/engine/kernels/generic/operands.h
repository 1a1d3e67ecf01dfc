// Turns activations into what a product multiplies its weights with.
#pragma once

#include "kernels/generic/formats.h"

namespace vevo2 {
namespace {

constexpr int block_vectors = block_size / lanes;
using Block = Floats[block_vectors];

inline void quantize(const Floats* x, OperandBlock& block) {
    Floats sizes = abs(x[0]);
    for (int i = 1; i < block_vectors; ++i) sizes = max(sizes, abs(x[i]));
    const float largest = max_of(sizes);
    const Floats factor = splat(largest > 1e-30f ? 127 / largest : 0);
    Floats sums = splat(0);
    for (int i = 0; i < block_vectors; ++i) {
        const Floats whole = nearest(x[i] * factor);
        store_bytes(block.values + i * lanes, whole);
        sums += whole;
    }
    block.scale = largest * (1.0f / 127);
    block.minus_128_sum = _mm_cvtss_si32(_mm_set_ss(-128 * sum_of(sums)));
}

template <class Format>
void store_operand(const Floats* x, std::byte* row, int64_t block) {
    if constexpr (is_quantized<Format>) {
        quantize(x, reinterpret_cast<OperandBlock*>(row)[block]);
    } else {
        auto* values = reinterpret_cast<typename Format::Value*>(row) + block * block_size;
        for (int i = 0; i < block_vectors; ++i) Format::store_values(values + i * lanes, x[i]);
    }
}

size_t operand_bytes(ggml_type type, int64_t width) {
    return with_format(type, [&]<class Format>(Format) -> size_t {
        if constexpr (is_quantized<Format>) {
            return width / block_size * sizeof(OperandBlock);
        } else {
            return width * sizeof(typename Format::Value);
        }
    });
}

template <class Term>
float mean_of(const float* row, int64_t width, Term term) {
    Floats even = splat(0), odd = splat(0);
    for (int64_t i = 0; i < width; i += 2 * lanes) {
        even += term(load(row + i));
        odd += term(load(row + i + lanes));
    }
    return sum_of(even + odd) / width;
}

void prepare(ggml_type type, const float* row, int64_t width, const RowNorm& norm,
             std::byte* operand) {
    Floats mean = splat(0), scale = splat(1);
    if (norm.kind == NormKind::layer) mean = splat(mean_of(row, width, [](Floats x) { return x; }));
    if (norm.kind != NormKind::none) {
        const float power = mean_of(row, width, [&](Floats x) { return (x - mean) * (x - mean); });
        scale = splat(1 / __builtin_sqrtf(power + norm.epsilon));
    }
    with_format(type, [&]<class Format>(Format) {
        for (int64_t block = 0; block < width / block_size; ++block) {
            Block x;
            for (int i = 0; i < block_vectors; ++i) {
                const int64_t at = block * block_size + i * lanes;
                x[i] = load(row + at);
                if (norm.weight) x[i] = (x[i] - mean) * scale * load(norm.weight + at);
                if (norm.bias) x[i] += load(norm.bias + at);
            }
            store_operand<Format>(x, operand, block);
        }
    });
}

}  // namespace
}  // namespace vevo2
