#include "bindings/exit.h"

#include <pybind11/pybind11.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <unistd.h>
#endif

namespace vevo2 {
namespace {

enum class Phase { running, stopping, stopped };
std::atomic<Phase> phase = Phase::running;

bool in_daemon_thread() {
    const auto thread = pybind11::module_::import("threading").attr("current_thread")();
    return thread.attr("daemon").cast<bool>();
}

int& active_calls() {
    static int owner = 0, count = 0;
    if (const int process = process_id(); std::exchange(owner, process) != process) count = 0;
    return count;
}

}  // namespace

int process_id() {
#ifdef _WIN32
    return 0;
#else
    return getpid();
#endif
}

void stop_daemon_threads() {
    phase = Phase::stopping;
    while (active_calls() > 0) {
        const pybind11::gil_scoped_release release;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    phase = Phase::stopped;
}

void stop_if_exiting() {
    if (phase == Phase::stopping) throw Exiting();
}

EngineCall::EngineCall() {
    if (phase != Phase::running && in_daemon_thread()) throw Exiting();
    ++active_calls();
}

EngineCall::~EngineCall() { --active_calls(); }

}  // namespace vevo2
