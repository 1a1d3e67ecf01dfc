// The storage type q8_h: 8-bit weights and inputs that share a scale for each 128 columns. Both
// are first rotated by the same signed Hadamard matrix, which leaves their product as it was and
// spreads an outlier over its whole block. Exported files depend on all of these values.
#pragma once

#include <cstdint>

namespace vevo2::q8_h {

constexpr int columns = 128;
constexpr float normaliser = 0.08838834764831845f;  // 1 / sqrt(columns)

// Random signs before the Hadamard transform, which would otherwise turn a block of equal values
// into one outlier.
constexpr float sign(int column) {
    constexpr uint64_t bits[] = {0x9e3779b97f4a7c15, 0xf39cc0605cedc834};  // the golden ratio's
    return bits[column / 64] >> column % 64 & 1 ? -1 : 1;
}

// A block's weights whose columns are equal modulo `strands` form a vector no longer than
// `longest_strand`, which lets AVX2 add up their products in 16 bits.
constexpr int strands = 16;
constexpr float longest_strand = 216;

}  // namespace vevo2::q8_h
