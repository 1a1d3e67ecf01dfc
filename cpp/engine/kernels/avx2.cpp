// AVX2 with FMA and F16C.
#include <immintrin.h>

#include "kernels/generic/blocks.h"

namespace vevo2 {
namespace {

using Floats = __m256;
using Ints = __m256i;
constexpr int lanes = 8;
constexpr int float_tile_tokens = 6;
constexpr int integer_tile_tokens = 4;

Floats splat(float value) { return _mm256_set1_ps(value); }
Floats load(const float* from) { return _mm256_loadu_ps(from); }
void store(float* to, Floats x) { _mm256_storeu_ps(to, x); }
Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
Floats abs(Floats x) { return _mm256_andnot_ps(splat(-0.0f), x); }
Floats nearest(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT); }
Floats times_two_to(Floats x, Floats whole) {
    return x * _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtps_epi32(whole + splat(127)), 23));
}

template <class Combine>
float reduce(Floats x, Combine combine) {
    x = combine(x, _mm256_permute2f128_ps(x, x, 1));
    x = combine(x, _mm256_permute_ps(x, 0b01001110));
    return _mm256_cvtss_f32(combine(x, _mm256_permute_ps(x, 0b10110001)));
}
float sum_of(Floats x) {
    return reduce(x, [](Floats a, Floats b) { return a + b; });
}
float max_of(Floats x) { return reduce(x, max); }

__m128i load_halves(const void* from) { return _mm_loadu_si128(static_cast<const __m128i*>(from)); }
Floats load_f16(const void* from) { return _mm256_cvtph_ps(load_halves(from)); }
Floats load_bf16(const void* from) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_halves(from)), 16));
}
void store_f16(void* to, Floats x) {
    _mm_storeu_si128(static_cast<__m128i*>(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

Ints load_ints(const void* from) { return _mm256_loadu_si256(static_cast<const Ints*>(from)); }
Ints splat_word(const void* from) { return _mm256_set1_epi32(word_at(from)); }
Floats to_floats(Ints x) { return _mm256_cvtepi32_ps(x); }
void store_bytes(int8_t* to, Floats whole) {
    const Ints words = _mm256_cvtps_epi32(whole);
    const __m128i halves =
        _mm_packs_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi16(halves, halves));
}

Ints add_neighbours(Ints halves) { return _mm256_madd_epi16(halves, _mm256_set1_epi16(1)); }

// Stops GCC from regrouping a chain of additions into a tree, which would spill it.
Ints in_order(Ints sum) {
    asm("" : "+x"(sum));
    return sum;
}

// Unsigned weights would saturate vpmaddubsw's 16 bits, so the weight's sign moves to the value.
struct ByteDot {
    static constexpr uint32_t stored_flip = 0;
    struct Factor {
        Ints magnitude, sign;
    };
    static Factor factor(Ints weights) { return {_mm256_abs_epi8(weights), weights}; }
    static Ints start(const OperandBlock&) { return _mm256_setzero_si256(); }
    static Ints add(Ints sum, Factor weights, Ints values) {
        const Ints pairs =
            _mm256_maddubs_epi16(weights.magnitude, _mm256_sign_epi8(values, weights.sign));
        return in_order(_mm256_add_epi32(sum, add_neighbours(pairs)));
    }
    static Ints finish(Ints sum, const OperandBlock&) { return sum; }
};

// Weights of 0 to 15, which stand for -8 to 7. A whole block's sum fits 16 bits: 16 * 15 * 127.
struct NibbleDot {
    using Factor = Ints;
    static Factor factor(Ints pairs, bool high) {
        return (high ? _mm256_srli_epi16(pairs, 4) : pairs) & _mm256_set1_epi8(15);
    }
    static Ints start(const OperandBlock&) { return _mm256_setzero_si256(); }
    static Ints add(Ints sum, Factor weights, Ints values) {
        return in_order(_mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, values)));
    }
    static Ints finish(Ints sum, const OperandBlock& block) {
        return _mm256_add_epi32(add_neighbours(sum),
                                _mm256_srai_epi32(splat_word(&block.minus_128_sum), 4));
    }
};

}  // namespace
}  // namespace vevo2

#include "kernels/generic/table.h"
