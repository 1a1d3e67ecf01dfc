#pragma once

#include "models/language_model.h"

namespace vevo2 {

// Whisper's encoder on the log-mel of a whole 30 s window. Gives the first `frames` states.
Matrix encode_whisper(const Weights& weights, int layers, int heads, Rows mel, int64_t frames);

void check_whisper_decoder(const Weights& weights, const DecoderConfig& config);
// One decoder layer's keys, then its values, for each of the encoder's states.
Tensor* whisper_audio_keys_values(const Scope& net, int layer, Tensor* states);
DecoderOutput whisper_decoder(const Scope& net, const DecoderConfig& config,
                              const DecoderInput& input);
// Each alignment head's attention over the states: a row for each query, head after head.
Matrix whisper_alignment(const Weights& weights, int64_t heads, Rows states, Rows queries);

}  // namespace vevo2
