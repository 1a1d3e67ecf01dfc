#pragma once

#include <ggml.h>

#include <cstddef>
#include <string>
#include <vector>

namespace vevo2 {

// How a tensor's values are rounded, in one of ggml's standard layouts.
struct Storage {
    ggml_type type;
    bool rotated = false;  // q8_h, which is laid out as q8_0
};

// "f32", "f16", "bf16", "q8_0", "q8_h" or "q4_0".
Storage storage_named(const std::string& name);

size_t storage_bytes(Storage storage, int64_t rows, int64_t columns);

// Writes storage_bytes() bytes.
void convert(const float* values, int64_t rows, int64_t columns, Storage storage, void* stored);

// The square matrix by which q8_h multiplies each block of a row, row by row.
std::vector<float> rotation_matrix();

}  // namespace vevo2
