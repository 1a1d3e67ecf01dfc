#include "sampling/stages.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace vevo2 {
namespace {

// A total order, so that no result depends on the standard library's sort.
constexpr auto likelier = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.choice < b.choice;
};

// Keeps a chain of extreme settings from reaching infinity, and from there NaN.
float clamped(float logit) { return std::clamp(logit, -1e30f, 1e30f); }

float max_logit(const Candidates& candidates) {
    float highest = -INFINITY;
    for (const Candidate& candidate : candidates) {
        if (candidate.logit > highest) highest = candidate.logit;
    }
    return highest;
}

// A stage with one setting, which has a field in FixedChain.
template <class Value, Value FixedChain::* field, FixedChain::Place place>
class BuiltIn : public SamplerStage {
public:
    explicit BuiltIn(Value value) : setting(std::move(value)) {}
    FixedChain::Place fold_into(FixedChain& chain) const override {
        chain.*field = setting;
        return place;
    }

protected:
    const Value setting;
};

struct RepetitionPenalty : BuiltIn<float, &FixedChain::penalty, FixedChain::penalty_place> {
    using BuiltIn::BuiltIn;
    std::vector<uint8_t> seen;

    void start(int32_t choices, std::span<const int32_t> history) override {
        seen.assign(choices, false);
        for (int32_t choice : history) seen[choice] = true;
    }
    void apply(Candidates& candidates) override {
        for (auto& [choice, logit] : candidates) {
            if (seen[choice]) logit = clamped(logit > 0 ? logit / setting : logit * setting);
        }
    }
    void accept(int32_t choice) override { seen[choice] = true; }
};

struct CodeBias : BuiltIn<Biases, &FixedChain::biases, FixedChain::bias_place> {
    using BuiltIn::BuiltIn;
    std::vector<float> by_choice;

    void start(int32_t choices, std::span<const int32_t>) override {
        by_choice.assign(choices, 0);
        for (const auto& [choice, bias] : setting) {
            require(choice >= 0 && choice < choices, "a bias is for a code that the model lacks");
            require(bias < 1e30f, "a bias is out of range");
            by_choice[choice] = bias;
        }
    }
    void apply(Candidates& candidates) override {
        for (auto& [choice, logit] : candidates) logit += by_choice[choice];
        std::erase_if(candidates, [](const Candidate& c) { return c.logit == -INFINITY; });
    }
};

struct Temperature : BuiltIn<float, &FixedChain::temperature, FixedChain::temperature_place> {
    using BuiltIn::BuiltIn;

    void apply(Candidates& candidates) override {
        if (setting == 1) return;
        for (Candidate& c : candidates) c.logit = clamped(c.logit / setting);
    }
};

struct TopK : BuiltIn<int, &FixedChain::top_k, FixedChain::k_place> {
    using BuiltIn::BuiltIn;

    void apply(Candidates& candidates) override {
        if (setting == 0 || setting >= std::ssize(candidates)) return;
        std::ranges::partial_sort(candidates, candidates.begin() + setting, likelier);
        candidates.resize(setting);
    }
};

struct TopP : BuiltIn<float, &FixedChain::top_p, FixedChain::p_place> {
    using BuiltIn::BuiltIn;

    void apply(Candidates& candidates) override {
        if (setting >= 1) return;
        std::ranges::sort(candidates, likelier);
        const std::vector<double> probs = softmax(candidates);
        size_t kept = 0;
        for (double sum = 0; kept < probs.size() && sum < setting;) sum += probs[kept++];
        candidates.resize(kept);
    }
};

struct MinP : BuiltIn<float, &FixedChain::min_p, FixedChain::min_place> {
    using BuiltIn::BuiltIn;

    void apply(Candidates& candidates) override {
        const float threshold = max_logit(candidates) + std::log(setting);
        std::erase_if(candidates, [&](const Candidate& c) { return c.logit < threshold; });
    }
};

template <class Stage, class Value>
std::shared_ptr<SamplerStage> checked(Value setting, bool in_range) {
    require(in_range, "a sampling option is out of range");
    return std::make_shared<Stage>(std::move(setting));
}

}  // namespace

std::shared_ptr<SamplerStage> repetition_penalty(float penalty) {
    return checked<RepetitionPenalty>(penalty, penalty > 0 && std::isfinite(penalty));
}
std::shared_ptr<SamplerStage> code_bias(Biases biases) {
    return std::make_shared<CodeBias>(std::move(biases));
}
std::shared_ptr<SamplerStage> temperature(float divisor) {
    return checked<Temperature>(divisor, divisor > 0 && std::isfinite(divisor));
}
std::shared_ptr<SamplerStage> top_k(int count) { return checked<TopK>(count, count >= 0); }
std::shared_ptr<SamplerStage> top_p(float mass) { return checked<TopP>(mass, mass > 0); }
std::shared_ptr<SamplerStage> min_p(float ratio) {
    return checked<MinP>(ratio, ratio >= 0 && ratio <= 1);
}

std::vector<double> softmax(const Candidates& candidates) {
    const float highest = max_logit(candidates);
    std::vector<double> probs;
    double total = 0;
    for (const Candidate& candidate : candidates) {
        total += probs.emplace_back(std::exp(double(candidate.logit) - highest));
    }
    for (double& prob : probs) prob /= total;
    return probs;
}

}  // namespace vevo2
