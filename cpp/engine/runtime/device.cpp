#include "runtime/device.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstdlib>
#include <utility>

#include "runtime/backends.h"

// The CPU back end is loaded at run time, so its functions are found by name.
#define CPU_FUNCTION(name) backend_function<decltype(name)>(device_, #name)

namespace vevo2 {
namespace {

ggml_backend_dev_t find_device(const std::string& name) {
    if (ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str())) return device;
    throw Error("ggml has no device '" + name + "'");
}

const Kernels* find_kernels(const std::string& name) {
    if (name == "stock") return nullptr;
    for (const Kernels* kernels : supported_kernels()) {
        if (name == kernels->name) return kernels;
    }
    throw Error("this processor cannot run the kernels '" + name + "'");
}

// ggml aligns to 32 bytes, which would split half of all AVX-512 loads across two lines.
size_t padded_bytes(const Tensor* tensor) { return GGML_PAD(ggml_nbytes(tensor), 64); }

void prefer_huge_pages([[maybe_unused]] ggml_backend_buffer_t buffer) {
#ifdef __linux__
    constexpr uintptr_t huge_page = 2 << 20;
    const auto base = reinterpret_cast<uintptr_t>(ggml_backend_buffer_get_base(buffer));
    const uintptr_t first = GGML_PAD(base, huge_page);
    const uintptr_t last = (base + ggml_backend_buffer_get_size(buffer)) / huge_page * huge_page;
    if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

// Debian 12's software driver reads the descriptors that a shader does not use, which ggml leaves
// pointing at freed buffers. Its name tells only the version of its LLVM.
bool is_old_lavapipe(const std::string& description) {
    constexpr std::string_view start = "llvmpipe (LLVM ";
    return description.starts_with(start) && std::atoi(description.c_str() + start.size()) < 18;
}

struct Memory {
    size_t free = 0, total = 0;
    explicit Memory(ggml_backend_dev_t device) { ggml_backend_dev_memory(device, &free, &total); }
};

std::string megabytes(size_t bytes) {
    return std::to_string((bytes + 999'999) / 1'000'000) + " MB";
}

}  // namespace

Device::Device(const std::string& name, int threads, const std::string& kernel_set)
    : device_(find_device(name)),
      is_gpu_(ggml_backend_dev_type(device_) != GGML_BACKEND_DEVICE_TYPE_CPU),
      reads_stale_descriptors_(is_old_lavapipe(ggml_backend_dev_description(device_))),
      kernels_(is_gpu_ ? nullptr : find_kernels(kernel_set)),
      backend_(ggml_backend_dev_init(device_, nullptr)) {
    if (!backend_) throw Error("the device " + name + " did not start");
    if (is_gpu_) return;
    set_threads(threads);
    backend_function<void(ggml_backend_t, ggml_abort_callback, void*)>(
        device_, "ggml_backend_set_abort_callback")(
        backend_.get(), [](void* self) { return static_cast<Device*>(self)->should_stop(); }, this);
}

void Device::set_threads(int threads) {
    require(threads > 0 && threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
    if (is_gpu_) return;
    ggml_threadpool_params params = ggml_threadpool_params_default(threads);
    params.poll = 1;  // spin across the gap between two tokens, but sleep while Python works
    std::shared_ptr<ggml_threadpool> pool(CPU_FUNCTION(ggml_threadpool_new)(&params),
                                          CPU_FUNCTION(ggml_threadpool_free));
    CPU_FUNCTION(ggml_backend_cpu_set_threadpool)(backend_.get(), pool.get());
    backend_function<void(ggml_backend_t, int)>(device_, "ggml_backend_set_n_threads")(
        backend_.get(), threads);
    pool_ = std::move(pool);
    threads_ = threads;
}

OutOfMemory Device::out_of_memory(const char* what, size_t bytes) const {
    std::string message = std::string("out of memory: ") + what + " need " + megabytes(bytes);
    if (is_gpu_) message += ", and the GPU has " + megabytes(Memory(device_).free) + " free";
    return OutOfMemory(message);
}

ggml_backend_buffer_ptr Device::allocate(ggml_context* context) const {
    size_t bytes = 0;
    for (Tensor* t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        bytes += padded_bytes(t);
    }
    ggml_backend_buffer_ptr buffer;
    if (!is_gpu_) {
        buffer = allocate_on_host(context, bytes);
    } else if (bytes <= Memory(device_).total) {  // some drivers say yes, and fail at first use
        buffer.reset(ggml_backend_alloc_ctx_tensors(context, backend_.get()));
    }
    if (!buffer) throw out_of_memory("a stage's tensors", bytes);
    return buffer;
}

ggml_backend_buffer_ptr Device::allocate_on_host(ggml_context* context, size_t bytes) const {
    ggml_backend_buffer_ptr buffer(ggml_backend_alloc_buffer(backend_.get(), bytes));
    if (!buffer) return nullptr;
    prefer_huge_pages(buffer.get());
    auto* next = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer.get()));
    for (Tensor* t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        require(ggml_backend_tensor_alloc(buffer.get(), t, next) == GGML_STATUS_SUCCESS,
                "the device refused a tensor");
        next += padded_bytes(t);
    }
    return buffer;
}

void Device::place(ggml_cgraph* graph, ggml_gallocr_ptr& arena) const {
    const auto new_arena = [&] {
        return ggml_gallocr_ptr(ggml_gallocr_new(ggml_backend_dev_buffer_type(device_)));
    };
    if (!arena) arena = new_arena();
    if (!ggml_gallocr_reserve(arena.get(), graph) ||
        !ggml_gallocr_alloc_graph(arena.get(), graph)) {
        arena.reset();
        size_t bytes = 0;
        ggml_gallocr_reserve_n_size(new_arena().get(), graph, nullptr, nullptr, &bytes);
        throw out_of_memory("a stage's activations", bytes);
    }
    if (!is_gpu_) prefer_huge_pages(ggml_graph_node(graph, 0)->buffer);
}

bool Device::should_stop() {
    if (!hooks_.poll || std::chrono::steady_clock::now() < next_poll_) return false;
    try {
        hooks_.poll();
    } catch (...) {  // ggml's C frames cannot be unwound
        stop_reason_ = std::current_exception();
    }
    next_poll_ = std::chrono::steady_clock::now() + poll_interval;
    return stop_reason_ != nullptr;
}

void Device::start(ggml_cgraph* graph) {
    const ggml_status status = should_stop()
                                   ? GGML_STATUS_ABORTED
                                   : ggml_backend_graph_compute_async(backend_.get(), graph);
    if (stop_reason_) std::rethrow_exception(std::exchange(stop_reason_, nullptr));
    if (status != GGML_STATUS_SUCCESS) throw Error(ggml_status_to_string(status));
}

void Device::finish() {
    ggml_backend_synchronize(backend_.get());
    if (reads_stale_descriptors_) backend_.reset(ggml_backend_dev_init(device_, nullptr));
}

Turn::Turn(Device& device, Hooks hooks) : device_(device) {
    device.turns_.take(hooks.poll);
    device.next_poll_ = std::chrono::steady_clock::now() + poll_interval;
    set(std::move(hooks));
}

Turn::~Turn() {
    set({});
    device_.turns_.give_back();
}

ggml_context_ptr new_context(size_t tensors, size_t extra_bytes) {
    const ggml_init_params params{tensors * ggml_tensor_overhead() + extra_bytes, nullptr, true};
    return ggml_context_ptr(ggml_init(params));
}

}  // namespace vevo2
