#pragma once

#include "runtime/graph.h"

namespace vevo2 {

// Whisper's encoder on the log-mel of a whole 30 s window. Gives the first `frames` states.
Matrix encode_whisper(const Weights& weights, int layers, int heads, Rows mel, int64_t frames);

}  // namespace vevo2
