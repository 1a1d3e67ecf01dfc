#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace vevo2 {

// Asked now and then whether to go on. It throws to stop the work.
using Poll = std::function<void()>;
constexpr std::chrono::milliseconds poll_interval{100};

// A lock that is given in the order of asking, and whose queue a thread can leave.
class Turns {
public:
    void take(const Poll& poll);
    void give_back();
    // A callback that waited for its own caller's turn would wait for ever.
    void refuse_holder();

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<std::thread::id> queue_;  // the holder first
};

}  // namespace vevo2
