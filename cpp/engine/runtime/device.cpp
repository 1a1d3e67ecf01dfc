#include "runtime/device.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "runtime/error.h"

namespace vevo2 {
namespace {

constexpr size_t cache_line = 64;

const Kernels* find_kernels(const std::string& name) {
    if (name == "stock") return nullptr;
    for (const Kernels* kernels : supported_kernels()) {
        if (name == kernels->name) return kernels;
    }
    throw Error("this processor cannot run the kernels '" + name + "'");
}

ggml_threadpool* new_pool(int threads) {
    require(threads > 0 && threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
    ggml_threadpool_params params = ggml_threadpool_params_default(threads);
    params.poll = 1;  // spin across the gap between two tokens, but sleep while Python works
    return ggml_threadpool_new(&params);
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
    std::vector<DeviceInfo> devices;
    for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        DeviceInfo info{ggml_backend_dev_name(device), ggml_backend_dev_description(device), {}};
        ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(device);
        if (auto features = reinterpret_cast<ggml_backend_get_features_t>(
                ggml_backend_reg_get_proc_address(registry, "ggml_backend_get_features"))) {
            for (auto* feature = features(registry); feature->name; ++feature) {
                info.features.emplace_back(feature->name);
            }
        }
        devices.push_back(std::move(info));
    }
    return devices;
}

Device::Device(int threads, const std::string& kernel_set)
    : threads_(threads),
      kernels_(find_kernels(kernel_set)),
      pool_(new_pool(threads), ggml_threadpool_free),
      backend_(ggml_backend_cpu_init()) {
    require(backend_ != nullptr, "ggml's CPU back end did not start");
    ggml_backend_cpu_set_n_threads(backend(), threads);
    ggml_backend_cpu_set_threadpool(backend(), pool_.get());
    shared_arena_ = new_arena();
}

ggml_gallocr_ptr Device::new_arena() const {
    return ggml_gallocr_ptr(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend())));
}

ggml_backend_buffer_ptr Device::allocate(ggml_context* context) const {
    // ggml aligns to 32 bytes, which would split half of all AVX-512 loads across two lines.
    const auto padded = [](const Tensor* tensor) {
        return GGML_PAD(ggml_nbytes(tensor), cache_line);
    };
    size_t bytes = 0;
    for (Tensor* t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        bytes += padded(t);
    }
    ggml_backend_buffer_ptr buffer(ggml_backend_alloc_buffer(backend(), bytes));
    if (!buffer) throw Error("out of memory: " + std::to_string(bytes >> 20) + " MB were needed");
    prefer_huge_pages(buffer.get());
    auto* next = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer.get()));
    for (Tensor* t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        require(ggml_backend_tensor_alloc(buffer.get(), t, next) == GGML_STATUS_SUCCESS,
                "the device refused a tensor");
        next += padded(t);
    }
    return buffer;
}

ggml_context_ptr new_context(size_t tensors, size_t extra_bytes) {
    const ggml_init_params params{tensors * ggml_tensor_overhead() + extra_bytes, nullptr, true};
    return ggml_context_ptr(ggml_init(params));
}

void prefer_huge_pages([[maybe_unused]] ggml_backend_buffer_t buffer) {
#ifdef __linux__
    constexpr uintptr_t huge_page = 2 << 20;
    const auto base = reinterpret_cast<uintptr_t>(ggml_backend_buffer_get_base(buffer));
    const uintptr_t first = GGML_PAD(base, huge_page);
    const uintptr_t last = (base + ggml_backend_buffer_get_size(buffer)) / huge_page * huge_page;
    if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

}  // namespace vevo2
