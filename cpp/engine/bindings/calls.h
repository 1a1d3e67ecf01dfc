// Calls into the engine with the GIL released, and back into Python with it held.
#pragma once

#include <pybind11/functional.h>

#include "bindings/arrays.h"
#include "bindings/exit.h"

namespace vevo2 {

// Hands ggml's waiting lines to Python's logging.
void forward_log();

template <class Call>
auto without_gil(Call call) {
    const EngineCall counted;
    const auto released = [&] {
        const py::gil_scoped_release release;
        return call();
    };
    try {
        if constexpr (std::is_void_v<decltype(call())>) {
            released();
            forward_log();
        } else {
            auto result = released();
            forward_log();
            return result;
        }
    } catch (const std::exception&) {
        forward_log();
        throw;
    }
}

// A request's callbacks into Python. Running `poll` also lets Python raise KeyboardInterrupt.
struct PythonCallbacks {
    Poll poll;
    std::shared_ptr<const Watcher> watcher;
};

// Waits for the device, and holds it throughout.
template <class Call>
auto on_device(Device& device, const PythonCallbacks& callbacks, Call call) {
    return without_gil([&] {
        const auto poll = [&] {
            stop_if_exiting();
            if (callbacks.poll) callbacks.poll();
        };
        const DeviceLock device_lock(device, {poll, callbacks.watcher.get()});
        return call();
    });
}

void bind_runtime(py::module_& module);
void bind_stages(py::module_& module);
void bind_sampling(py::module_& module);
void bind_generation(py::module_& module);

}  // namespace vevo2
