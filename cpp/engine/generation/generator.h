#pragma once

#include "generation/decoder.h"
#include "generation/sampler.h"

namespace vevo2 {

struct GenerationRequest {
    std::vector<int32_t> prompt;
    SamplerOptions sampling;
    int max_new_tokens;
};

struct Generation {
    std::vector<int32_t> codes;
    bool ended = false;  // by an end token, not by the cap
};

struct GenerationReport {
    std::vector<Generation> sequences;
    int64_t prefilled_tokens = 0;  // fewer than the prompts hold where they share a prefix
    double prefill_seconds = 0;
    double decode_seconds = 0;
};

// The token loop.
class Generator {
public:
    // `speech_ids` gives the token id of each choice of the speech head.
    Generator(std::shared_ptr<Weights> weights, const Qwen2Config& config,
              std::vector<int32_t> speech_ids);

    // Progress counts new tokens.
    GenerationReport generate(const std::vector<GenerationRequest>& requests,
                              const Progress& progress);
    // The whole vocabulary's logits after each token.
    Matrix logits(const std::vector<int32_t>& ids);
    int graphs_built() const { return decoder_.graphs_built(); }

private:
    void check(const std::vector<int32_t>& ids, int64_t new_tokens) const;
    Sampler sampler_for(const GenerationRequest& request) const;

    Decoder decoder_;
    std::vector<int32_t> speech_ids_;
    std::vector<int32_t> choice_of_id_;  // -1 for tokens outside the speech head
};

}  // namespace vevo2
