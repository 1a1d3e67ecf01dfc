#pragma once

#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/kernels.h"
#include "runtime/context.h"
#include "runtime/thread_pool.h"
#include "runtime/turns.h"

namespace vevo2 {

struct Matrix {
    std::vector<float> values;
    int64_t width;
};

// Is shown the intermediate tensors that it asks for by name.
struct Watcher {
    std::function<bool(const std::string&)> wants;
    std::function<void(const std::string&, Matrix)> see;
    uint64_t id = ++count;  // unlike its address, never that of an earlier one

    static inline std::atomic<uint64_t> count = 0;
};

// What a request has to say while it holds the device.
struct Hooks {
    Poll poll;
    const Watcher* watcher = nullptr;
};

// A ggml back end. On a CPU also its threads, and the kernels that replace ggml's.
class Device {
public:
    // `name` is from list_devices(). `kernel_set` is from supported_kernels(), or "stock".
    Device(const std::string& name, int threads, const std::string& kernel_set);

    bool is_gpu() const { return is_gpu_; }
    const Kernels* kernels() const { return kernels_; }  // null: stock ggml
    int threads() const { return threads_; }
    bool supports(const Tensor* node) const { return ggml_backend_dev_supports_op(device_, node); }
    Turns& turns() { return turns_; }

    // All that follows needs a Turn.
    void set_threads(int threads);
    const Watcher* watcher() const { return hooks_.watcher; }

    // Gives memory to every tensor of the context. On a CPU this needs no Turn.
    ggml_backend_buffer_ptr allocate(ggml_context* context) const;
    // Gives memory to a graph's nodes, from an arena that it makes or enlarges.
    void place(ggml_cgraph* graph, ggml_gallocr_ptr& arena) const;
    // For graphs that live within one call. It only grows, so its pages are faulted in once.
    ggml_gallocr_ptr& shared_arena() { return shared_arena_; }

    // A GPU may still be working when start() returns.
    void start(ggml_cgraph* graph);
    void finish();
    // With our kernels, a graph is run a node at a time by these two.
    void run_stock_node(Tensor* node);
    void run_in_parallel(int64_t items, const ThreadPool::Work& work);

private:
    friend class Turn;

    bool should_stop();
    void rethrow_stop_reason();
    void set_stock_threads(int threads);
    void start_stock_pool();
    OutOfMemory out_of_memory(const char* what, size_t bytes) const;

    ggml_backend_dev_t device_;
    bool is_gpu_;
    bool reads_stale_descriptors_;
    const Kernels* kernels_;
    int threads_ = 1;
    // Threads start with the first graph, so that until then a device survives a fork.
    std::optional<ThreadPool> pool_;
    std::shared_ptr<ggml_threadpool> stock_pool_;  // only without our kernels
    ggml_backend_ptr backend_;
    ggml_context_ptr one_node_context_;
    ggml_cgraph* one_node_;
    ggml_gallocr_ptr shared_arena_;
    Turns turns_;
    Hooks hooks_;
    std::chrono::steady_clock::time_point next_poll_;
    std::exception_ptr stop_reason_;
};

// Stages share the device, so each call into one holds this throughout.
class Turn {
public:
    explicit Turn(Device& device, Hooks hooks = {});
    Turn(const Turn&) = delete;
    ~Turn();

    void set(Hooks hooks) { device_.hooks_ = std::move(hooks); }

private:
    Device& device_;
};

}  // namespace vevo2
