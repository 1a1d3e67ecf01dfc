#include "runtime/turns.h"

#include "runtime/error.h"

namespace vevo2 {

void Turns::refuse_holder() {
    const std::scoped_lock lock(mutex_);
    require(queue_.empty() || queue_.front() != std::this_thread::get_id(),
            "a callback or a sampler stage must not call the model that runs it");
}

void Turns::take(const Poll& poll) {
    refuse_holder();
    const auto self = std::this_thread::get_id();
    std::unique_lock lock(mutex_);
    queue_.push_back(self);
    while (!changed_.wait_for(lock, poll_interval, [&] { return queue_.front() == self; })) {
        lock.unlock();
        try {
            if (poll) poll();
        } catch (...) {
            give_back();
            throw;
        }
        lock.lock();
    }
}

void Turns::give_back() {
    const std::scoped_lock lock(mutex_);
    queue_.remove(std::this_thread::get_id());
    changed_.notify_all();
}

}  // namespace vevo2
