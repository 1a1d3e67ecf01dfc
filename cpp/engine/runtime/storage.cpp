#include "runtime/storage.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kernels/kernels.h"
#include "runtime/error.h"

namespace vevo2 {
namespace {

using Block = std::array<float, q8_h::columns>;

constexpr Block signed_normalisers = [] {
    Block values{};
    for (int i = 0; i < q8_h::columns; ++i) values[i] = q8_h::sign(i) * q8_h::normaliser;
    return values;
}();

Block rotated(const float* values) {
    constexpr int half = q8_h::columns / 2;
    Block x;
    for (int i = 0; i < q8_h::columns; ++i) x[i] = values[i] * signed_normalisers[i];
    // Every pass of this form of the Hadamard transform is the same loop, which vectorizes.
    for (int size = 1; size < q8_h::columns; size *= 2) {
        const Block from = x;
        for (int i = 0; i < half; ++i) {
            x[i] = from[2 * i] + from[2 * i + 1];
            x[half + i] = from[2 * i] - from[2 * i + 1];
        }
    }
    return x;
}

// The finest f16 scale under which the rounded values fit a byte, and each strand its limit.
ggml_fp16_t scale_for(const Block& x) {
    constexpr float longest_unrounded = q8_h::longest_strand - 1.5f;  // rounding adds sqrt(8) / 2
    std::array<float, q8_h::strands> magnitudes{}, squares{};
    for (int first = 0; first < q8_h::columns; first += q8_h::strands) {
        for (int i = 0; i < q8_h::strands; ++i) {
            magnitudes[i] = std::max(magnitudes[i], std::abs(x[first + i]));
            squares[i] += x[first + i] * x[first + i];
        }
    }
    const float min_scale = std::max(std::ranges::max(magnitudes) / 127,
                                     std::sqrt(std::ranges::max(squares)) / longest_unrounded);
    const ggml_fp16_t nearest = ggml_fp32_to_fp16(min_scale);
    return nearest + (ggml_fp16_to_fp32(nearest) < min_scale);
}

void convert_to_q8_h(const float* values, int64_t count, std::byte* stored) {
    for (int64_t first = 0; first < count; first += q8_h::columns) {
        const Block x = rotated(values + first);
        const ggml_fp16_t scale = scale_for(x);
        const float factor = scale ? 1 / ggml_fp16_to_fp32(scale) : 0;
        std::array<int8_t, q8_h::columns> integers;
        for (int i = 0; i < q8_h::columns; ++i) {
            const float value = x[i] * factor;
            integers[i] = static_cast<int8_t>(value + std::copysign(0.5f, value));
        }
        for (int i = 0; i < q8_h::columns; i += block_size, stored += sizeof scale + block_size) {
            std::memcpy(stored, &scale, sizeof scale);
            std::memcpy(stored + sizeof scale, &integers[i], block_size);
        }
    }
}

}  // namespace

Storage storage_named(const std::string& name) {
    if (name == "q8_h") return {GGML_TYPE_Q8_0, true};
    for (ggml_type type :
         {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
        if (name == ggml_type_name(type)) return {type};
    }
    throw Error("unknown storage type '" + name + "'");
}

size_t storage_bytes(Storage storage, int64_t rows, int64_t columns) {
    require(rows > 0 && columns > 0, "a tensor is empty");
    require(columns % (storage.rotated ? q8_h::columns : ggml_blck_size(storage.type)) == 0,
            "a quantized row must hold whole blocks");
    return rows * ggml_row_size(storage.type, columns);
}

void convert(const float* values, int64_t rows, int64_t columns, Storage storage, void* stored) {
    if (storage.rotated) {
        return convert_to_q8_h(values, rows * columns, static_cast<std::byte*>(stored));
    }
    ggml_quantize_chunk(storage.type, values, stored, 0, rows, columns, nullptr);
}

std::vector<float> rotation_matrix() {
    std::vector<float> matrix(q8_h::columns * q8_h::columns);
    for (int column = 0; column < q8_h::columns; ++column) {
        Block unit{};
        unit[column] = 1;
        const Block image = rotated(unit.data());
        for (int row = 0; row < q8_h::columns; ++row) {
            matrix[row * q8_h::columns + column] = image[row];
        }
    }
    return matrix;
}

}  // namespace vevo2
