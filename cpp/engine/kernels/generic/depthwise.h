#pragma once

namespace vevo2 {
namespace {

void depthwise(const float* rows, const float* weights, int64_t taps, const float* bias,
               int64_t width, float* result) {
    for (int64_t i = 0; i < width; i += lanes) {
        Floats sum = load(bias + i);
        for (int64_t at = i; at < taps * width; at += width) {
            sum = fma(load(rows + at), load(weights + at), sum);
        }
        store(result + i, sum);
    }
}

}  // namespace
}  // namespace vevo2
