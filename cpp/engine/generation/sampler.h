#pragma once

#include <optional>
#include <random>

#include "generation/sampler_stages.h"

namespace vevo2 {

struct SamplerOptions {
    uint64_t seed;
    int min_new_tokens;  // both end tokens are barred for so long, ahead of the chain
    Chain chain;
};

// The chain and the generator of one sequence.
class Sampler {
public:
    // `history` lists the choices that the prompt already holds.
    Sampler(SamplerOptions options, int32_t codes, int32_t choices, std::vector<int32_t> history);

    // What the next draw would be made from, for every choice.
    std::vector<float> probabilities(std::span<const float> logits);
    int32_t draw(std::span<const float> logits);

    // For a DeviceSampler, which then draws in this one's place.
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
