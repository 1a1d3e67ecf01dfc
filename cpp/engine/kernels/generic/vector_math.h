#pragma once

namespace vevo2 {
namespace {

constexpr float log2_e = 1.44269504f;

// Coefficients from the highest power down.
template <int count>
Floats polynomial(Floats x, const float (&coefficients)[count]) {
    Floats sum = splat(coefficients[0]);
    for (int i = 1; i < count; ++i) sum = fma(sum, x, splat(coefficients[i]));
    return sum;
}

// For x under 127, by a minimax fit with a relative error of 1e-7. The clamp keeps results clear
// of denormals, and lets NaN through.
inline Floats two_to(Floats x) {
    x = max(splat(-100), x);
    const Floats whole = nearest(x);
    constexpr float fit[] = {1.32647409e-3f, 9.67152253e-3f, 5.5507338e-2f,
                             0.240222419f,   0.693146978f,   1.0f};
    return times_two_to(polynomial(x - whole, fit), whole);
}

inline Floats silu(Floats x) { return x / (splat(1) + two_to(min(splat(100), x * splat(-log2_e)))); }

// The exact GELU to within 6e-7, by a minimax fit of log2 of the normal distribution's tail.
inline Floats gelu(Floats x) {
    constexpr float fit[] = {-4.87615019e-4f, 7.19430269e-3f, -5.21315034e-2f,
                             -0.459620207f,   -1.15098222f,   -1.0000051f};
    const Floats size = abs(x);
    return fma(-size, two_to(polynomial(size, fit)), max(splat(0), x));
}

}  // namespace
}  // namespace vevo2
