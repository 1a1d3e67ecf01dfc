#include "kernels/node.h"

#include <algorithm>
#include <atomic>

namespace vevo2 {
namespace {

// Threads take long runs of items first and single ones last: memory is read in streams, and a
// slow or interrupted core still finishes with the others.
struct WorkQueue {
    NodeWork work;
    int64_t items;
    alignas(64) std::atomic<int64_t> taken = 0;
    std::atomic<int> finished = 0;

    static void run(Tensor* result, int thread, int threads, void* state) {
        auto& queue = *static_cast<WorkQueue*>(state);
        // Each thread's first run is fixed, so that it starts without waiting for the counter.
        const int64_t opening = std::max<int64_t>(1, queue.items * 3 / (4 * threads));
        if (thread * opening < queue.items) {
            queue.work(result, thread * opening, (thread + 1) * opening, thread);
        }
        const int64_t shared = threads * opening, left = queue.items - shared;
        if (left <= 0) return;
        for (int64_t first = queue.taken.load(); first < left;) {
            const int64_t last = first + divide_up(left - first, 2 * threads);
            if (!queue.taken.compare_exchange_weak(first, last)) continue;
            queue.work(result, shared + first, shared + last, thread);
            first = queue.taken.load();
        }
        if (++queue.finished == threads) queue.taken = queue.finished = 0;
    }
};

}  // namespace

Tensor* kernel_node(Graph& graph, NodeShape shape, std::vector<Tensor*> sources, int64_t items,
                    NodeWork work) {
    std::erase(sources, nullptr);
    const auto queue = std::make_shared<WorkQueue>();
    queue->work = std::move(work);
    queue->items = items;
    graph.keep(queue);
    return ggml_custom_4d(graph.context(), shape.type, shape.width, shape.rows, 1, 1,
                          sources.data(), static_cast<int>(sources.size()), WorkQueue::run,
                          GGML_N_TASKS_MAX, queue.get());
}

}  // namespace vevo2
