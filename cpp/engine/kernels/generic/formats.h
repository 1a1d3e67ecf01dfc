// How each storage type is laid out. A panel is two vectors' worth of matrix rows, interleaved so
// that one load gives every row's next weights and a lane never has to be summed with another.
#pragma once

namespace vevo2 {
namespace {

constexpr int panel_rows = 2 * lanes;

// Weights that are widened to f32 as they are loaded.
struct Widened {
    static constexpr int depth = 1;  // weights of one row in one lane
    using Value = float;
    static Floats value(const Value* from) { return splat(*from); }
    static Floats add(Floats sum, Floats weights, Floats values) {
        return fma(weights, values, sum);
    }
    static void store_values(Value* to, Floats x) { store(to, x); }
};

struct F32 : Widened {
    using Weight = float;
    static Floats weights(const Weight* from) { return load(from); }
    static void store_weights(Weight* to, Floats x) { store(to, x); }
    static void store_step(Weight* to, int64_t, Floats x) { store(to, x); }
};

struct F16 : Widened {
    using Weight = uint16_t;
    static Floats weights(const Weight* from) { return load_f16(from); }
    static void store_weights(Weight* to, Floats x) { store_f16(to, x); }
    static void store_step(Weight* to, int64_t, Floats x) { store_f16(to, x); }
};

#ifdef VEVO2_BF16_DOT
using FastestAttention = Bf16;
constexpr ggml_type fastest_attention = GGML_TYPE_BF16;
#else
struct Bf16 : Widened {
    using Weight = uint16_t;
    static Floats weights(const Weight* from) { return load_bf16(from); }
};
using FastestAttention = F32;
constexpr ggml_type fastest_attention = GGML_TYPE_F32;
#endif

// A quantized panel holds, for each block, `words` groups of four bytes a row, then the scales.
template <int bits>
struct Quantized {
    using Dot = IntegerDot<1 << (bits - 1)>;
    static constexpr int words = bits * block_size / 32;
    static constexpr uint32_t flip = bits == 8 ? 0x80808080 : 0;  // nibbles come with the offset
    static constexpr size_t scales_offset = words * 4 * panel_rows;
    static constexpr size_t panel_block_bytes = scales_offset + 2 * panel_rows;

    // One token's block of inputs.
    struct Operand {
        int8_t values[block_size];
        float scale;
        int32_t corrections[Dot::groups];
    };

    // ggml puts a block's first 16 weights in the low nibbles and the other 16 in the high ones.
    static Ints weights(const std::byte* block, int step, int half) {
        const Ints word = load_ints(block + (2 * (step % words) + half) * sizeof(Ints));
        return bits == 8 ? word : nibbles(word, step >= words);
    }
};

template <class Format>
constexpr bool is_quantized = requires { typename Format::Dot; };

template <class Visitor>
auto with_format(ggml_type type, Visitor visit) {
    switch (type) {
        case GGML_TYPE_Q8_0:
            return visit(Quantized<8>{});
        case GGML_TYPE_Q4_0:
            return visit(Quantized<4>{});
        case GGML_TYPE_BF16:
            return visit(Bf16{});
        case GGML_TYPE_F16:
            return visit(F16{});
        default:
            return visit(F32{});
    }
}

template <class Format>
size_t panel_bytes(int64_t columns) {
    if constexpr (is_quantized<Format>) {
        return columns / block_size * Format::panel_block_bytes;
    } else {
        return columns * panel_rows * sizeof(typename Format::Weight);
    }
}

// Packs one block of one row, which is `row` in its panel.
template <class Format>
void pack_block(const std::byte* stored, int row, std::byte* packed) {
    if constexpr (is_quantized<Format>) {
        memcpy(packed + Format::scales_offset + 2 * row, stored, 2);
        for (int index = 0; index < Format::words; ++index) {
            const uint32_t word = word_at(stored + 2 + 4 * index) ^ Format::flip;
            memcpy(packed + 4 * (index * panel_rows + row), &word, 4);
        }
    } else {
        constexpr size_t lane = Format::depth * sizeof(typename Format::Weight);
        for (int step = 0; step < block_size / Format::depth; ++step) {
            memcpy(packed + lane * (step * panel_rows + row), stored + lane * step, lane);
        }
    }
}

void pack(ggml_type type, const std::byte* rows, int64_t columns, std::byte* packed) {
    with_format(type, [&]<class Format>(Format) {
        const size_t block_bytes = panel_bytes<Format>(block_size) / panel_rows;
        const size_t row_bytes = columns / block_size * block_bytes;
        for (int first = 0; first < block_size; first += panel_rows) {
            for (size_t at = 0; at < row_bytes; at += block_bytes) {
                for (int row = 0; row < panel_rows; ++row) {
                    pack_block<Format>(rows + (first + row) * row_bytes + at, row, packed);
                }
                packed += panel_rows * block_bytes;
            }
        }
    });
}

}  // namespace
}  // namespace vevo2
