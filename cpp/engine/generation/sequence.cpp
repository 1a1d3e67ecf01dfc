#include "generation/sequence.h"

#include <utility>

namespace vevo2 {

Generation Sequence::wait(size_t codes, std::chrono::duration<double> timeout) {
    std::unique_lock lock(mutex_);
    awaited_codes_ = codes;
    changed_.wait_for(lock, timeout,
                      [&] { return published_.finished || published_.codes.size() >= codes; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return published_;
}

void Sequence::release() {
    released_ = true;
    // Freeing these two takes the GIL, so it must happen after the mutexes are unlocked.
    std::shared_ptr<Callbacks> callbacks;
    std::exception_ptr error;
    const std::scoped_lock lock(calling_, mutex_);
    callbacks = std::move(callbacks_);
    error = std::exchange(error_, nullptr);
}

void Sequence::with_callbacks(const std::function<void(Callbacks&)>& use) {
    const std::scoped_lock lock(calling_);
    if (const auto held = callbacks_) use(*held);
}

void Sequence::publish(const Generation& progress) {
    const std::scoped_lock lock(mutex_);
    published_ = progress;
    if (progress.finished || progress.codes.size() >= awaited_codes_) changed_.notify_all();
}

void Sequence::fail(std::exception_ptr error) {
    const std::scoped_lock lock(mutex_);
    if (!released_) error_ = error;
    published_.finished = true;
    changed_.notify_all();
}

}  // namespace vevo2
