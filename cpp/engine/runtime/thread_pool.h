#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace vevo2 {

// A work-stealing pool. There is no barrier: a loop ends when its items are done, so a thread that
// is slow or descheduled does fewer items and delays no other.
class ThreadPool {
public:
    // Does the items [first, last). It must not throw.
    using Work = std::function<void(int64_t first, int64_t last, int thread)>;

    // The caller of run() is thread 0.
    explicit ThreadPool(int threads);
    ~ThreadPool();

    void run(int64_t items, const Work& work);

private:
    // Spins briefly, then sleeps.
    class Signal {
    public:
        template <class Ready>
        void wait_until(Ready ready);
        void notify();

    private:
        std::atomic<int> sleepers_ = 0;
        std::mutex mutex_;
        std::condition_variable changed_;
    };

    struct alignas(8) Range {
        int32_t first, last;
    };
    // One thread's unstarted items. The owner takes from the front, so that it reads memory in
    // order, and other threads steal from the back.
    struct alignas(64) Queue {
        std::atomic<Range> items;
    };

    void worker_loop(int thread);
    void drain_queues(int thread);
    void stop();

    std::vector<Queue> queues_;
    const Work* work_ = nullptr;  // read only by a thread that holds some of its items
    alignas(64) std::atomic<int64_t> unfinished_ = 0;
    alignas(64) std::atomic<uint64_t> loops_ = 0;
    std::atomic<bool> stopping_ = false;
    Signal started_, finished_;
    std::vector<std::thread> workers_;
};

}  // namespace vevo2
