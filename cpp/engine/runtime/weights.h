#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "runtime/device.h"

namespace vevo2 {

struct WeightSpec {
    std::string name;
    ggml_type type;
    int64_t rows;
    int64_t columns;
    bool linear;  // only ever the matrix of a linear layer, so its layout is ours to choose
};

struct Weight : WeightSpec {
    Tensor* tensor;  // when packed, bytes: a row of it for each block of rows
    // The type in whose layout the kernels hold it, which stock ggml cannot read.
    std::optional<ggml_type> packed;
};

// One stage's tensors, in one device buffer.
class Weights {
public:
    // A `precise` stage gives up some speed where that makes the kernels round more finely.
    Weights(std::shared_ptr<Device> device, const std::vector<WeightSpec>& specs, bool precise);

    // Takes ggml's standard layout. Different tensors may be uploaded from different threads.
    void upload(const std::string& name, std::span<const std::byte> stored);

    const Weight* find(const std::string& name) const;
    const Weight& at(const std::string& name) const;
    Device& device() const { return *device_; }
    const Kernels* kernels() const { return kernels_; }  // null: stock ggml
    size_t size() const { return weights_.size(); }
    size_t bytes() const { return ggml_backend_buffer_get_size(buffer_.get()); }

private:
    std::shared_ptr<Device> device_;
    const Kernels* kernels_;
    ggml_context_ptr context_;
    ggml_backend_buffer_ptr buffer_;
    std::unordered_map<std::string, Weight> weights_;
};

}  // namespace vevo2
