#pragma once

#include <ggml.h>

#include <cstddef>
#include <string>

namespace vevo2 {

// "f32", "f16", "bf16", "q8_0" or "q4_0".
ggml_type storage_type(const std::string& name);

size_t storage_bytes(ggml_type type, int64_t rows, int64_t columns);

// Writes storage_bytes() bytes, in ggml's standard layout for the type.
void convert(const float* values, int64_t rows, int64_t columns, ggml_type type, void* stored);

}  // namespace vevo2
