#pragma once

#include <optional>
#include <random>

#include "sampling/stages.h"

namespace vevo2 {

struct SamplerOptions {
    uint64_t seed;
    int min_new_tokens;  // until then, the end tokens are removed before the chain runs
    Chain chain;
};

// The chain and the generator of one sequence.
class Sampler {
public:
    // `history` lists the choices that the prompt already holds.
    Sampler(SamplerOptions options, int32_t codes, int32_t choices, std::vector<int32_t> history);

    // Every choice's probability in the next draw.
    std::vector<float> probabilities(std::span<const float> logits);
    int32_t draw(std::span<const float> logits);

    // For a DeviceSampler that takes over the sequence. Empty if its graph cannot express the
    // chain.
    std::optional<FixedChain> fixed_chain() const;
    const std::vector<int32_t>& history() const { return history_; }
    int min_new_tokens() const { return options_.min_new_tokens; }
    double uniform();

private:
    void run_chain(std::span<const float> logits);

    SamplerOptions options_;
    int32_t codes_;
    int32_t choices_;
    std::vector<int32_t> history_;
    std::mt19937_64 generator_;
    int drawn_ = 0;
    Candidates candidates_;
};

}  // namespace vevo2
