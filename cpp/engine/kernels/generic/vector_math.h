// Functions of batch_vectors vectors at once. Each step depends on the last, so interleaving
// several vectors hides the instructions' latency.
#pragma once

namespace vevo2 {
namespace {

constexpr float log2_e = 1.44269504f;
constexpr int batch_vectors = 4;

#define VEVO2_EACH(i) VEVO2_UNROLL for (int i = 0; i < batch_vectors; ++i)

// Coefficients from the highest power down.
template <int count>
[[gnu::always_inline]] inline void polynomial(Floats* x, const float (&coefficients)[count]) {
    Floats sums[batch_vectors];
    VEVO2_EACH(i) sums[i] = splat(coefficients[0]);
    VEVO2_UNROLL
    for (int k = 1; k < count; ++k) {
        VEVO2_EACH(i) sums[i] = fma(sums[i], x[i], splat(coefficients[k]));
    }
    VEVO2_EACH(i) x[i] = sums[i];
}

// 2^x for x under 127, by a minimax fit with a relative error of 1e-7. The clamp avoids denormal
// results, and lets NaN through.
[[gnu::always_inline]] inline void exp2(Floats* x) {
    constexpr float fit[] = {1.32647409e-3f, 9.67152253e-3f, 5.5507338e-2f,
                             0.240222419f,   0.693146978f,   1.0f};
    Floats integers[batch_vectors];
    VEVO2_EACH(i) x[i] = max(splat(-100), x[i]);
    VEVO2_EACH(i) integers[i] = round_nearest(x[i]);
    VEVO2_EACH(i) x[i] -= integers[i];
    polynomial(x, fit);
    VEVO2_EACH(i) x[i] = ldexp(x[i], integers[i]);
}

inline void silu(Floats* x) {
    Floats exp_minus_x[batch_vectors];
    VEVO2_EACH(i) exp_minus_x[i] = min(splat(100), x[i] * splat(-log2_e));
    exp2(exp_minus_x);
    VEVO2_EACH(i) x[i] /= splat(1) + exp_minus_x[i];
}

// The exact GELU to within 6e-7, by a minimax fit of log2 of the normal distribution's tail.
inline void gelu(Floats* x) {
    constexpr float fit[] = {-4.87615019e-4f, 7.19430269e-3f, -5.21315034e-2f,
                             -0.459620207f,   -1.15098222f,   -1.0000051f};
    Floats tail[batch_vectors];
    VEVO2_EACH(i) tail[i] = abs(x[i]);
    polynomial(tail, fit);
    exp2(tail);
    VEVO2_EACH(i) x[i] = fma(-abs(x[i]), tail[i], max(splat(0), x[i]));
}

}  // namespace
}  // namespace vevo2
