#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace vevo2 {

Sampler::Sampler(SamplerOptions options, int32_t codes, int32_t choices,
                 std::vector<int32_t> history)
    : options_(std::move(options)),
      codes_(codes),
      choices_(choices),
      history_(std::move(history)),
      generator_(options_.seed) {
    require(options_.min_new_tokens >= 0 && codes > 0 && codes <= int64_t{choices} - end_choices,
            "a sampling option is out of range");
    require(std::ranges::all_of(history_, [&](int32_t c) { return c >= 0 && c < choices; }),
            "the history holds an unknown choice");
    for (const auto& stage : options_.chain) {
        require(stage != nullptr, "a sampler stage is missing");
        stage->start(choices, history_);
    }
}

void Sampler::run_chain(std::span<const float> logits) {
    require(std::ssize(logits) == choices_, "there must be one logit for each choice");
    candidates_.resize(choices_);
    for (int32_t i = 0; i < choices_; ++i) candidates_[i] = {i, logits[i]};
    if (drawn_ < options_.min_new_tokens) {
        candidates_.erase(candidates_.begin() + codes_, candidates_.begin() + codes_ + end_choices);
    }
    for (const auto& stage : options_.chain) {
        stage->apply(candidates_);
        require(!candidates_.empty(),
                "a sampler stage barred every candidate: put it before those that narrow them");
    }
}

std::vector<float> Sampler::probabilities(std::span<const float> logits) {
    run_chain(logits);
    const std::vector<double> probs = softmax(candidates_);
    std::vector<float> all(choices_);
    for (size_t i = 0; i < probs.size(); ++i) all[candidates_[i].choice] = float(probs[i]);
    return all;
}

// std::uniform_real_distribution differs between standard libraries, and a seed must not.
double Sampler::uniform() { return double(generator_() >> 11) * 0x1p-53; }

int32_t Sampler::draw(std::span<const float> logits) {
    run_chain(logits);
    const std::vector<double> probs = softmax(candidates_);
    double left = uniform();
    size_t index = 0;
    while (index + 1 < probs.size() && (left -= probs[index]) >= 0) ++index;
    const int32_t choice = candidates_[index].choice;
    ++drawn_;
    for (const auto& stage : options_.chain) stage->accept(choice);
    return choice;
}

std::optional<FixedChain> Sampler::fixed_chain() const {
    FixedChain fixed;
    FixedChain::Place last = FixedChain::none;
    for (const auto& stage : options_.chain) {
        const FixedChain::Place place = stage->fold_into(fixed);
        if (place <= last) return std::nullopt;
        last = place;
    }
    // The graph cannot report that no candidate is left.
    const auto masked = std::ranges::count_if(
        fixed.biases, [](const auto& entry) { return entry.second == -INFINITY; });
    return masked < codes_ ? std::optional(fixed) : std::nullopt;
}

}  // namespace vevo2
