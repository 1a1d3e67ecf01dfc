#include "runtime/weights.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/storage.h"

namespace vevo2 {

Weights::Weights(std::shared_ptr<Device> device, const std::vector<WeightSpec>& specs, bool precise)
    : device_(std::move(device)),
      kernels_(precise && device_->kernels() ? device_->kernels()->precise : device_->kernels()),
      context_(new_context(specs.size())) {
    require(!specs.empty(), "a stage has no tensors");
    for (const WeightSpec& spec : specs) {
        storage_bytes(spec.type, spec.rows, spec.columns);  // refuses what ggml would abort on
        Weight weight{spec, nullptr, std::nullopt};
        if (spec.linear && kernels_ && spec.columns % block_size == 0) {
            weight.packed = spec.type == GGML_TYPE_F16 && !precise ? GGML_TYPE_I16 : spec.type;
            weight.tensor = ggml_new_tensor_2d(context_.get(), GGML_TYPE_I8,
                                               kernels_->packed_bytes(*weight.packed, spec.columns),
                                               GGML_PAD(spec.rows, block_size) / block_size);
        } else {
            weight.tensor = ggml_new_tensor_2d(context_.get(), spec.type, spec.columns, spec.rows);
        }
        ggml_set_name(weight.tensor, spec.name.c_str());
        weights_[spec.name] = weight;
    }
    buffer_ = device_->allocate(context_.get());
    ggml_backend_buffer_set_usage(buffer_.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
}

void Weights::upload(const std::string& name, std::span<const std::byte> stored) {
    const Weight& weight = at(name);
    Tensor* tensor = weight.tensor;
    if (stored.size() != storage_bytes(weight.type, weight.rows, weight.columns)) {
        throw Error("the data for '" + name + "' has the wrong size");
    }
    if (!weight.packed) return ggml_backend_tensor_set(tensor, stored.data(), 0, stored.size());

    const size_t block_bytes = storage_bytes(weight.type, block_size, weight.columns);
    std::vector<std::byte> padded;
    for (size_t offset = 0; offset < stored.size(); offset += block_bytes) {
        const std::byte* rows = stored.data() + offset;
        if (stored.size() - offset < block_bytes) {
            padded.resize(block_bytes);
            std::ranges::copy(stored.subspan(offset), padded.begin());
            rows = padded.data();
        }
        kernels_->pack(
            *weight.packed, rows, weight.columns,
            static_cast<std::byte*>(tensor->data) + offset / block_bytes * tensor->nb[1]);
    }
}

const Weight* Weights::find(const std::string& name) const {
    const auto found = weights_.find(name);
    return found == weights_.end() ? nullptr : &found->second;
}

const Weight& Weights::at(const std::string& name) const {
    if (const Weight* weight = find(name)) return *weight;
    throw Error("there is no tensor '" + name + "'");
}

}  // namespace vevo2
