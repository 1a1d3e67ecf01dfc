// At exit, Python unwinds a daemon thread when it next asks for the GIL. Inside the engine that
// aborts the process, so all daemon threads must leave the engine first.
#pragma once

#include <exception>

namespace vevo2 {

// Reaches Python as SystemExit, which ends a thread quietly.
struct Exiting : std::exception {};

// Cancels the active calls and waits for them. Later calls from daemon threads throw Exiting.
void stop_daemon_threads();
// Throws Exiting while stop_daemon_threads() is waiting.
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
