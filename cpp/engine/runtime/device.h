#pragma once

#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace vevo2 {

using Tensor = ggml_tensor;

struct DeviceInfo {
    std::string name;
    std::string description;
    std::vector<std::string> features;  // the instruction sets that ggml was built with
};

std::vector<DeviceInfo> list_devices();

// A ggml back end, its threads, and the kernels that replace ggml's on it.
class Device {
public:
    // `kernel_set` is a name from supported_kernels(), or "stock" for ggml's own.
    Device(int threads, const std::string& kernel_set);

    ggml_backend_t backend() const { return backend_.get(); }
    const Kernels* kernels() const { return kernels_; }  // null: stock ggml
    int threads() const { return threads_; }

    // Stages share the threads, so each call into a stage holds this throughout.
    [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

    // For graphs that live within one call. It only grows, so its pages are faulted in once.
    ggml_gallocr_t shared_arena() const { return shared_arena_.get(); }
    ggml_gallocr_ptr new_arena() const;

    // Gives memory to every tensor of the context.
    ggml_backend_buffer_ptr allocate(ggml_context* context) const;

private:
    int threads_;
    const Kernels* kernels_;
    std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> pool_;
    ggml_backend_ptr backend_;
    ggml_gallocr_ptr shared_arena_;
    std::mutex mutex_;
};

// A context for the descriptions of `tensors` tensors, whose data lives in device buffers.
ggml_context_ptr new_context(size_t tensors, size_t extra_bytes = 0);

void prefer_huge_pages(ggml_backend_buffer_t buffer);

}  // namespace vevo2
