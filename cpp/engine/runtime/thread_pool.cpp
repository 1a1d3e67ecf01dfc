#include "runtime/thread_pool.h"

#include <chrono>
#include <utility>

#include "runtime/error.h"

namespace vevo2 {
namespace {

using Clock = std::chrono::steady_clock;

// Most waits between two nodes are shorter than a system call.
constexpr std::chrono::microseconds spin_time{5};
// After spinning, a waiter yields its core for this long before it sleeps. That covers the gap
// between two tokens, so no thread has to be woken for each.
constexpr std::chrono::microseconds yield_time{500};
// A thread takes 1 / `pieces` of a queue at a time, so that a slow core cannot hold up much work.
constexpr int32_t pieces = 4;

}  // namespace

template <class Ready>
void ThreadPool::Signal::wait_until(Ready ready) {
    for (const auto start = Clock::now(); !ready();) {
        const auto waited = Clock::now() - start;
        if (waited > yield_time) {
            std::unique_lock lock(mutex_);
            ++sleepers_;
            changed_.wait(lock, ready);
            --sleepers_;
            return;
        }
        if (waited > spin_time) std::this_thread::yield();
    }
}

void ThreadPool::Signal::notify() {
    if (sleepers_ == 0) return;
    mutex_.lock();  // otherwise a thread about to sleep could miss the notification
    mutex_.unlock();
    changed_.notify_all();
}

ThreadPool::ThreadPool(int threads) : queues_(threads) {
    try {
        for (int i = 1; i < threads; ++i) workers_.emplace_back(&ThreadPool::worker_loop, this, i);
    } catch (...) {
        stop();
        throw;
    }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
    stopping_ = true;
    started_.notify();
    for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t items, const Work& work) {
    if (workers_.empty() || items == 1) return work(0, items, 0);
    require(items <= INT32_MAX, "a loop has too many items");
    work_ = &work;
    unfinished_ = items;
    const int64_t threads = std::ssize(queues_);
    for (int64_t i = 0; i < threads; ++i) {
        const Range share{int32_t(items * i / threads), int32_t(items * (i + 1) / threads)};
        queues_[i].items.store(share, std::memory_order_release);
    }
    ++loops_;
    started_.notify();
    drain_queues(0);
    finished_.wait_until([&] { return unfinished_ == 0; });
}

void ThreadPool::worker_loop(int thread) {
    for (uint64_t seen = 0; !stopping_;) {
        started_.wait_until([&] { return loops_ != seen || stopping_; });
        seen = loops_;
        drain_queues(thread);
    }
}

void ThreadPool::drain_queues(int thread) {
    int64_t done = 0;
    for (size_t i = 0; i < queues_.size(); ++i) {
        std::atomic<Range>& items = queues_[(thread + i) % queues_.size()].items;
        for (Range all = items.load(); all.first < all.last;) {
            const int32_t count = (all.last - all.first - 1) / pieces + 1;
            const int32_t cut = i == 0 ? all.first + count : all.last - count;
            const Range front{all.first, cut}, back{cut, all.last};
            const auto [taken, left] = i == 0 ? std::pair(front, back) : std::pair(back, front);
            if (!items.compare_exchange_weak(all, left)) continue;
            (*work_)(taken.first, taken.last, thread);
            done += count;
            all = items.load();
        }
    }
    if (done > 0 && (unfinished_ -= done) == 0) finished_.notify();
}

}  // namespace vevo2
