#include "generation/generator.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace vevo2 {
namespace {

constexpr int progress_interval = 8;  // decode steps: reporting takes Python's lock

struct Sequence {
    const GenerationRequest* request;
    Generation* result;
    Sampler sampler;
    Token next;

    bool finished() const {
        return result->ended || std::ssize(result->codes) == request->max_new_tokens;
    }

    void sample(std::span<const float> logits, const std::vector<int32_t>& speech_ids) {
        const int32_t choice = sampler.draw(logits);
        result->ended = choice >= std::ssize(speech_ids) - end_choices;
        if (!result->ended) result->codes.push_back(choice);
        next = {speech_ids[choice], next.slot, next.position + 1};
    }
};

// The tokens that all prompts start with, leaving each at least one of its own.
int32_t shared_prefix(const std::vector<GenerationRequest>& requests) {
    const auto& first = requests.front().prompt;
    int64_t length = std::ssize(first);
    for (const auto& request : requests) {
        const int64_t equal = std::ranges::mismatch(first, request.prompt).in1 - first.begin();
        length = std::min({length, equal, std::ssize(request.prompt) - 1});
    }
    return static_cast<int32_t>(length);
}

class Stopwatch {
public:
    double lap() {
        const auto last = std::exchange(start_, std::chrono::steady_clock::now());
        return std::chrono::duration<double>(start_ - last).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

Generator::Generator(std::shared_ptr<Weights> weights, const Qwen2Config& config,
                     std::vector<int32_t> speech_ids)
    : decoder_(weights, config),
      speech_ids_(std::move(speech_ids)),
      choice_of_id_(weights->at("embedding.weight").rows, -1) {
    require(std::ssize(speech_ids_) == weights->at("speech_head.weight").rows,
            "the speech head and its token ids differ in size");
    for (int32_t choice = 0; choice < std::ssize(speech_ids_); ++choice) {
        choice_of_id_.at(speech_ids_[choice]) = choice;
    }
}

void Generator::check(const std::vector<int32_t>& ids, int64_t new_tokens) const {
    const auto known = [&](int32_t id) { return id >= 0 && id < std::ssize(choice_of_id_); };
    require(!ids.empty(), "the prompt is empty");
    require(std::ranges::all_of(ids, known), "a token id is outside the vocabulary");
    require(std::ssize(ids) + new_tokens <= decoder_.config().context,
            "the prompt and the new tokens do not fit the model's context");
}

Sampler Generator::sampler_for(const GenerationRequest& request) const {
    std::vector<int32_t> history;
    for (int32_t id : request.prompt) {
        if (choice_of_id_[id] >= 0) history.push_back(choice_of_id_[id]);
    }
    return {request.sampling, static_cast<int32_t>(speech_ids_.size()), history};
}

GenerationReport Generator::generate(const std::vector<GenerationRequest>& requests,
                                     const Progress& progress) {
    require(!requests.empty(), "there is nothing to generate");
    int64_t longest = 0;
    for (const auto& request : requests) {
        require(request.max_new_tokens > 0, "max_new_tokens must be positive");
        check(request.prompt, request.max_new_tokens);
        longest = std::max(longest, std::ssize(request.prompt) + request.max_new_tokens);
    }
    const auto lock = decoder_.weights().device().lock();
    const int64_t slots = std::min(std::ssize(requests), decoder_.max_batch());
    decoder_.reserve(slots, longest);

    GenerationReport report{std::vector<Generation>(requests.size())};
    Stopwatch stopwatch;
    // No sequence overwrites the prefix, so a slot keeps it for the next one.
    const int32_t prefix = slots > 1 ? shared_prefix(requests) : 0;
    if (prefix > 0) {
        decoder_.prefill(std::span(requests[0].prompt).first(prefix), 0, 0, OutputHead::speech);
        for (int32_t slot = 1; slot < slots; ++slot) decoder_.copy_slot(0, slot);
        report.prefilled_tokens = prefix;
    }

    std::vector<int32_t> free_slots = count_from(0, slots);
    std::vector<Sequence> running;
    int new_tokens = 0;
    for (size_t started = 0, step = 0; started < requests.size() || !running.empty();) {
        if (started < requests.size() && !free_slots.empty()) {
            const GenerationRequest& request = requests[started];
            const auto own = std::span(request.prompt).subspan(prefix);
            const Token last{own.back(), free_slots.back(), int32_t(request.prompt.size() - 1)};
            free_slots.pop_back();
            running.push_back({&request, &report.sequences[started++], sampler_for(request), last});
            running.back().sample(
                decoder_.prefill(own, last.slot, prefix, OutputHead::speech).values, speech_ids_);
            report.prefilled_tokens += own.size();
            report.prefill_seconds += stopwatch.lap();
            progress(++new_tokens);
        } else {
            std::vector<Token> tokens;
            for (const Sequence& sequence : running) tokens.push_back(sequence.next);
            const Matrix logits = decoder_.decode(tokens);
            for (size_t i = 0; i < running.size(); ++i, ++new_tokens) {
                running[i].sample(std::span(logits.values).subspan(i * logits.width, logits.width),
                                  speech_ids_);
            }
            if (++step % progress_interval == 0) progress(new_tokens);
            report.decode_seconds += stopwatch.lap();
        }
        for (const Sequence& sequence : running) {
            if (sequence.finished()) free_slots.push_back(sequence.next.slot);
        }
        std::erase_if(running, [](const Sequence& sequence) { return sequence.finished(); });
    }
    return report;
}

Matrix Generator::logits(const std::vector<int32_t>& ids) {
    check(ids, 0);
    const auto lock = decoder_.weights().device().lock();
    decoder_.reserve(1, std::ssize(ids));
    return decoder_.prefill(ids, 0, 0, OutputHead::vocabulary);
}

}  // namespace vevo2
