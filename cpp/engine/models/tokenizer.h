#pragma once

#include <optional>

#include "runtime/graph.h"

namespace vevo2 {

// The content-style tokenizer, or without Whisper's states the prosody tokenizer.
std::vector<int32_t> encode_codes(const Weights& weights, int halvings, int layers, Rows chroma,
                                  std::optional<Rows> whisper);

}  // namespace vevo2
