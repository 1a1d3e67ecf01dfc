// The integer products where one instruction multiplies and adds into 32 bits. They are in
// assembly because, with the intrinsics, GCC copies and spills the sums.
#pragma once

namespace vevo2 {
namespace {

Ints add_short_products(Ints sum, Ints weights, Ints values) {
    asm(VEVO2_VNNI_PREFIX "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(values));
    return sum;
}

// vpdpbusd takes the weights unsigned, so they are stored plus `offset`, and a correction undoes
// that.
template <int offset>
struct IntegerDot {
    static constexpr int groups = 1;
    static constexpr int group_of(int /*step*/) { return 0; }

    static Floats extent(const Floats* x) { return max_abs(x); }
    static void correct(const Floats* integers, int32_t* corrections) {
        Floats sums = integers[0];
        for (int i = 1; i < block_size / lanes; ++i) sums += integers[i];
        corrections[0] = _mm_cvtss_si32(_mm_set_ss(-offset * sum_of(sums)));
    }
    static Ints add(Ints sum, Ints weights, Ints values) {
        asm(VEVO2_VNNI_PREFIX "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(values));
        return sum;
    }
    static Ints widen(Ints sum) { return sum; }
};

struct RotatedDot : IntegerDot<128> {
    static constexpr int vectors = q8_h::columns / lanes;

    static float extent(const Floats* x) {
        Floats magnitudes = abs(x[0]);
        VEVO2_UNROLL
        for (int i = 1; i < vectors; ++i) magnitudes = max(magnitudes, abs(x[i]));
        return max_of(magnitudes);
    }
    static void correct(const Words* integers, int32_t* corrections) {
        Words sums = {};
        VEVO2_UNROLL
        for (int i = 0; i < vectors; ++i) sums += integers[i];
        corrections[0] = -128 * static_cast<int32_t>(sum_of(to_floats((Ints)sums)));
    }
    static Ints merge(Ints a, Ints b) { return add_ints(a, b); }
};

}  // namespace
}  // namespace vevo2
