#pragma once

#include <stdexcept>
#include <string>

namespace vevo2 {

// Reaches Python as vevo2.EngineError.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct OutOfMemory : Error {
    using Error::Error;
};

// ggml aborts the process on a bad argument, so arguments are checked with this first.
inline void require(bool condition, const char* message) {
    if (!condition) throw Error(message);
}

}  // namespace vevo2
