// Python ends a daemon thread by unwinding it when it next asks for the GIL, which aborts the
// process if that happens inside the engine. So they must all have left before then.
#pragma once

#include <exception>

namespace vevo2 {

// Reaches Python as SystemExit, which ends a thread quietly.
struct Exiting : std::exception {};

// Ends the calls under way, and waits for them. No daemon thread is let in afterwards.
void stop_daemon_threads();
// Throws Exiting while that waits.
void stop_if_exiting();

// Counts a thread as inside the engine. It is made and destroyed with the GIL held.
class EngineCall {
public:
    EngineCall();
    EngineCall(const EngineCall&) = delete;
    ~EngineCall();
};

// Changes in a forked child, which has none of its parent's threads.
int process_id();

}  // namespace vevo2
