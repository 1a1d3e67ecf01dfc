// The stages of a sampler's chain.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace vevo2 {

// A choice is an index into the sampler's logits: first the content-style codes, then this many end
// tokens, then any other tokens.
constexpr int32_t end_choices = 2;

struct Candidate {
    int32_t choice;
    float logit;
};
using Candidates = std::vector<Candidate>;
using Biases = std::map<int32_t, float>;  // minus infinity bars a choice

// The settings of a chain whose stages are in the fixed order of DeviceSampler's graph.
struct FixedChain {
    enum Place { none, penalty_place, bias_place, temperature_place, k_place, p_place, min_place };

    float penalty = 1;
    Biases biases;
    float temperature = 1;
    int top_k = 0;
    float top_p = 1;
    float min_p = 0;
};

// Changes logits or removes candidates. A stage may hold state, so sequences do not share one.
class SamplerStage {
public:
    virtual ~SamplerStage() = default;
    // `history` lists the choices that the prompt already holds.
    virtual void start(int32_t /*choices*/, std::span<const int32_t> /*history*/) {}
    virtual void apply(Candidates& candidates) = 0;
    virtual void accept(int32_t /*choice*/) {}
    // Writes its setting into the chain and returns its place there, or `none` if it is host-only.
    virtual FixedChain::Place fold_into(FixedChain&) const { return FixedChain::none; }
};
using Chain = std::vector<std::shared_ptr<SamplerStage>>;

std::shared_ptr<SamplerStage> repetition_penalty(float penalty);
std::shared_ptr<SamplerStage> code_bias(Biases biases);
std::shared_ptr<SamplerStage> temperature(float divisor);
std::shared_ptr<SamplerStage> top_k(int count);  // 0 is off
std::shared_ptr<SamplerStage> top_p(float mass);
std::shared_ptr<SamplerStage> min_p(float ratio);

std::vector<double> softmax(const Candidates& candidates);

}  // namespace vevo2
