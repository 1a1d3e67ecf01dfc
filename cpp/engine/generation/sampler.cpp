#include "generation/sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace vevo2 {
namespace {

// A total order, so that no result depends on the standard library's sort.
bool likelier(const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.choice < b.choice;
}

float peak_of(const Candidates& candidates) {
    float peak = -INFINITY;
    for (const Candidate& candidate : candidates) {
        if (candidate.logit > peak) peak = candidate.logit;
    }
    return peak;
}

std::vector<double> softmax(const Candidates& candidates) {
    const float peak = peak_of(candidates);
    std::vector<double> shares;
    double total = 0;
    for (const Candidate& candidate : candidates) {
        total += shares.emplace_back(std::exp(double(candidate.logit) - peak));
    }
    for (double& share : shares) share /= total;
    return shares;
}

class RepetitionPenalty : public SamplerStage {
public:
    RepetitionPenalty(float penalty, int32_t choices, std::span<const int32_t> history)
        : penalty_(penalty), seen_(choices) {
        for (int32_t choice : history) seen_[choice] = true;
    }
    void apply(Candidates& candidates) override {
        for (auto& [choice, logit] : candidates) {
            if (seen_[choice]) logit = logit > 0 ? logit / penalty_ : logit * penalty_;
        }
    }
    void accept(int32_t choice) override { seen_[choice] = true; }

private:
    float penalty_;
    std::vector<uint8_t> seen_;
};

class MinimumLength : public SamplerStage {
public:
    MinimumLength(int tokens, int32_t choices) : left_(tokens), first_end_(choices - end_choices) {}
    void apply(Candidates& candidates) override {
        if (left_ == 0) return;
        std::erase_if(candidates, [&](const Candidate& c) { return c.choice >= first_end_; });
    }
    void accept(int32_t) override { left_ -= left_ > 0; }

private:
    int left_;
    int32_t first_end_;
};

class Temperature : public SamplerStage {
public:
    explicit Temperature(float temperature) : temperature_(temperature) {}
    void apply(Candidates& candidates) override {
        // With the peak at zero, a tiny temperature cannot overflow.
        const float peak = peak_of(candidates);
        for (Candidate& c : candidates) c.logit = (c.logit - peak) / temperature_;
    }

private:
    float temperature_;
};

class TopK : public SamplerStage {
public:
    explicit TopK(int count) : count_(count) {}
    void apply(Candidates& candidates) override {
        if (count_ >= std::ssize(candidates)) return;
        std::ranges::partial_sort(candidates, candidates.begin() + count_,
                                  [](auto& a, auto& b) { return likelier(a, b); });
        candidates.resize(count_);
    }

private:
    int count_;
};

class TopP : public SamplerStage {
public:
    explicit TopP(float mass) : mass_(mass) {}
    void apply(Candidates& candidates) override {
        std::ranges::sort(candidates, [](auto& a, auto& b) { return likelier(a, b); });
        const std::vector<double> shares = softmax(candidates);
        size_t kept = 0;
        for (double sum = 0; kept < shares.size() && sum < mass_;) sum += shares[kept++];
        candidates.resize(kept);
    }

private:
    float mass_;
};

}  // namespace

Sampler::Sampler(const SamplerOptions& options, int32_t choices, std::span<const int32_t> history)
    : generator_(options.seed), choices_(choices) {
    require(options.repetition_penalty > 0 && options.temperature > 0 && options.top_p > 0 &&
                options.top_k >= 0 && options.min_new_tokens >= 0 && choices > end_choices,
            "a sampling option is out of range");
    require(std::ranges::all_of(history, [&](int32_t c) { return c >= 0 && c < choices; }),
            "the history holds an unknown choice");
    stages_.push_back(
        std::make_unique<RepetitionPenalty>(options.repetition_penalty, choices, history));
    stages_.push_back(std::make_unique<MinimumLength>(options.min_new_tokens, choices));
    if (options.temperature != 1) {
        stages_.push_back(std::make_unique<Temperature>(options.temperature));
    }
    if (options.top_k > 0) stages_.push_back(std::make_unique<TopK>(options.top_k));
    if (options.top_p < 1) stages_.push_back(std::make_unique<TopP>(options.top_p));
}

void Sampler::run_chain(std::span<const float> logits) {
    require(std::ssize(logits) == choices_, "there must be one logit for each choice");
    candidates_.resize(choices_);
    for (int32_t i = 0; i < choices_; ++i) candidates_[i] = {i, logits[i]};
    for (const auto& stage : stages_) stage->apply(candidates_);
}

std::vector<float> Sampler::probabilities(std::span<const float> logits) {
    run_chain(logits);
    const std::vector<double> shares = softmax(candidates_);
    std::vector<float> all(choices_);
    for (size_t i = 0; i < shares.size(); ++i) all[candidates_[i].choice] = float(shares[i]);
    return all;
}

int32_t Sampler::draw(std::span<const float> logits) {
    run_chain(logits);
    const std::vector<double> shares = softmax(candidates_);
    // The standard fixes the generator's bits, but not what its distributions make of them.
    double left = double(generator_() >> 11) * 0x1p-53;
    size_t index = 0;
    while (index + 1 < shares.size() && (left -= shares[index]) >= 0) ++index;
    const int32_t choice = candidates_[index].choice;
    for (const auto& stage : stages_) stage->accept(choice);
    return choice;
}

}  // namespace vevo2
