// A linear layer, with its bias, activation, residual and the next layer's rounding fused in.
#pragma once

#include "kernels/generic/operands.h"
#include "kernels/generic/tiles.h"
#include "kernels/generic/vector_math.h"

namespace vevo2 {
namespace {

constexpr size_t stream_lead = 4096;  // bytes to read ahead when weights are used only once

// The last block of a row may be short.
inline void load_block(Block& x, const float* from, int64_t count) {
    float padded[block_size];
    if (count < block_size) {
        memset(padded, 0, sizeof padded);
        from = static_cast<float*>(memcpy(padded, from, count * sizeof(float)));
    }
    for (int i = 0; i < block_vectors; ++i) x[i] = load(from + i * lanes);
}

// `sums` holds a block of sums, and for swiglu the up projection's block after it.
inline void finish_block(const Product& product, int64_t block, int64_t token, const float* sums) {
    const int64_t column = block * block_size;
    const int64_t count = smaller(block_size, product.outputs - column);
    Block x, other;
    load_block(x, sums, block_size);
    if (product.bias) {
        load_block(other, product.bias + column, count);
        for (int i = 0; i < block_vectors; ++i) x[i] += other[i];
    }
    for (int i = 0; i < block_vectors; ++i) {
        if (product.activation == Activation::gelu) x[i] = gelu(x[i]);
        if (product.activation == Activation::silu) x[i] = silu(x[i]);
        if (product.activation == Activation::swiglu) {
            x[i] = silu(x[i]) * load(sums + block_size + i * lanes);
        }
    }
    if (product.gain) {
        load_block(other, product.gain + column, count);
        for (int i = 0; i < block_vectors; ++i) x[i] *= other[i];
    }
    if (product.residual) {
        load_block(other, product.residual + token * product.outputs + column, count);
        for (int i = 0; i < block_vectors; ++i) x[i] += other[i];
    }
    std::byte* row = product.result + token * product.result_stride;
    if (count == block_size) {
        with_format(product.result_for,
                    [&]<class Format>(Format) { store_operand<Format>(x, row, block); });
    } else {
        memcpy(row + column * sizeof(float), x, count * sizeof(float));
    }
}

template <class Format>
void multiply_block(const Product& product, int64_t block, int64_t first, int64_t last) {
    constexpr int panels = block_size / panel_rows;
    const size_t panel_size = panel_bytes<Format>(product.inputs);
    const int halves = product.activation == Activation::swiglu ? 2 : 1;
    const int64_t tiles = divide_up(last - first, tile_tokens<Format>);
    // Each tile fetches its share of the next block's weights, so memory streams all the while.
    const size_t lead = tiles == 1 ? stream_lead : panels * panel_size;
    const size_t stride = divide_up(panel_bytes<Format>(block_size), tiles);
    const size_t share = stride * (product.inputs / block_size);

    for_each_tile(last - first, tiles, [&](int64_t index, int64_t offset, int64_t tokens) {
        const int64_t token = first + offset;
        for (int64_t t = token; product.residual && t < token + tokens; ++t) {
            const float* residual = product.residual + t * product.outputs + block * block_size;
            __builtin_prefetch(residual);
            __builtin_prefetch(residual + block_size / 2);
        }
        alignas(cache_line) float sums[tile_tokens<Format>][2 * block_size];
        for (int half = 0; half < halves; ++half) {
            const int64_t first_panel = (half * product.outputs / block_size + block) * panels;
            for (int p = 0; p < panels; ++p) {
                const std::byte* panel = product.weights + (first_panel + p) * panel_size;
                run_tile<Format>({.panel = panel,
                                  .operand = product.operand + token * product.operand_stride,
                                  .operand_stride = product.operand_stride,
                                  .inputs = product.inputs,
                                  .sums = sums[0] + half * block_size + p * panel_rows,
                                  .sums_stride = 2 * block_size,
                                  .ahead = {panel + lead + index * share, stride}},
                                 tokens);
            }
        }
        for (int64_t t = 0; t < tokens; ++t) finish_block(product, block, token + t, sums[t]);
    });
}

void multiply(const Product& product, int64_t block, int64_t first, int64_t last) {
    with_format(product.type,
                [&]<class Format>(Format) { multiply_block<Format>(product, block, first, last); });
}

}  // namespace
}  // namespace vevo2
