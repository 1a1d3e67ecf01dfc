#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <vector>

namespace vevo2 {

// A choice indexes the speech head: the content-style codes, then these many end tokens.
constexpr int32_t end_choices = 2;

struct Candidate {
    int32_t choice;
    float logit;
};
using Candidates = std::vector<Candidate>;

struct SamplerOptions {
    uint64_t seed;
    float repetition_penalty;
    int min_new_tokens;
    float temperature;
    int top_k;  // 0 is off
    float top_p;
};

// One link of the chain. It changes logits or removes candidates, and never removes them all.
class SamplerStage {
public:
    virtual ~SamplerStage() = default;
    virtual void apply(Candidates& candidates) = 0;
    virtual void accept(int32_t /*choice*/) {}
};

// The chain and the generator of one sequence.
class Sampler {
public:
    // `history` lists the choices that the prompt already holds.
    Sampler(const SamplerOptions& options, int32_t choices, std::span<const int32_t> history);

    // What the next draw would be made from, for every choice.
    std::vector<float> probabilities(std::span<const float> logits);
    int32_t draw(std::span<const float> logits);

private:
    void run_chain(std::span<const float> logits);

    std::vector<std::unique_ptr<SamplerStage>> stages_;
    std::mt19937_64 generator_;
    int32_t choices_;
    Candidates candidates_;
};

}  // namespace vevo2
