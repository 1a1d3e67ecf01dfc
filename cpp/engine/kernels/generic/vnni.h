// The integer product where the processor has vpdpbusd, which sums four byte products in 32 bits.
#pragma once

namespace vevo2 {
namespace {

// It takes the weights unsigned, so they are stored plus `offset`, and a correction undoes that.
template <int offset>
struct IntegerDot {
    static constexpr int groups = 1;
    static constexpr int group_of(int /*step*/) { return 0; }

    static Floats extent(const Floats* x) { return largest_sizes(x); }
    static void correct(const Floats* whole, int32_t* corrections) {
        Floats sums = whole[0];
        for (int i = 1; i < block_size / lanes; ++i) sums += whole[i];
        corrections[0] = _mm_cvtss_si32(_mm_set_ss(-offset * sum_of(sums)));
    }
    static Ints add(Ints sum, Ints weights, Ints values) {
        // With the intrinsic, GCC copies and spills the sums.
        asm(VEVO2_VPDPBUSD " %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(values));
        return sum;
    }
    static Ints widen(Ints sum) { return sum; }
};

}  // namespace
}  // namespace vevo2
