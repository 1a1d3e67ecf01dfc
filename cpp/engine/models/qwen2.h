#pragma once

#include "models/language_model.h"

namespace vevo2 {

DecoderOutput qwen2(const Scope& net, const DecoderConfig& config, const DecoderInput& input);

}  // namespace vevo2
