#include "runtime/storage.h"

#include "runtime/error.h"

namespace vevo2 {

ggml_type storage_type(const std::string& name) {
    for (ggml_type type :
         {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
        if (name == ggml_type_name(type)) return type;
    }
    throw Error("unknown storage type '" + name + "'");
}

size_t storage_bytes(ggml_type type, int64_t rows, int64_t columns) {
    require(rows > 0 && columns > 0, "a tensor is empty");
    require(columns % ggml_blck_size(type) == 0, "a quantized row must hold whole blocks");
    return rows * ggml_row_size(type, columns);
}

void convert(const float* values, int64_t rows, int64_t columns, ggml_type type, void* stored) {
    ggml_quantize_chunk(type, values, stored, 0, rows, columns, nullptr);
}

}  // namespace vevo2
