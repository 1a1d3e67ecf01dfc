#pragma once

namespace vevo2 {
namespace {

constexpr float log2_e = 1.44269504f;

// Relative error under 3e-7. The clamp keeps results clear of denormals, and lets NaN through.
inline Floats two_to(Floats x) {
    x = min(splat(100), max(splat(-100), x));
    const Floats whole = nearest(x), fraction = x - whole;
    constexpr float series[] = {1.33335581e-3f, 9.61812911e-3f, 5.55041087e-2f,
                                2.40226507e-1f, 6.93147181e-1f, 1.0f};
    Floats power = splat(1.54035304e-4f);
    for (float term : series) power = fma(power, fraction, splat(term));
    return times_two_to(power, whole);
}

inline Floats silu(Floats x) { return x / (splat(1) + two_to(x * splat(-log2_e))); }

// The exact GELU, with erfc from Abramowitz and Stegun's formula 7.1.26 (error under 1.5e-7).
inline Floats gelu(Floats x) {
    const Floats size = abs(x);
    const Floats t = splat(1) / fma(size, splat(0.3275911f * 0.70710678f), splat(1));
    constexpr float series[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    Floats sum = splat(1.061405429f);
    for (float term : series) sum = fma(sum, t, splat(term));
    const Floats erfc = sum * t * two_to(x * x * splat(-0.5f * log2_e));
    return fma(size * splat(-0.5f), erfc, max(splat(0), x));
}

}  // namespace
}  // namespace vevo2
