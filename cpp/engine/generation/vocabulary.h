#pragma once

#include "sampling/stages.h"

namespace vevo2 {

// Token ids in the order of the sampler's choices.
class Vocabulary {
public:
    // `speech_ids` lists the content-style codes, then the end tokens.
    Vocabulary(std::vector<int32_t> speech_ids, int64_t tokens);

    int32_t codes() const { return speech_choices_ - end_choices; }
    int32_t choices(bool whole) const { return whole ? int32_t(ids_.size()) : speech_choices_; }
    std::span<const int32_t> speech_ids() const { return std::span(ids_).first(speech_choices_); }
    int32_t id(int32_t choice) const { return ids_[choice]; }
    bool has(int32_t id) const { return id >= 0 && id < std::ssize(ids_); }

    // Leaves out the ids that are not among the first `choices`.
    std::vector<int32_t> choices_in(std::span<const int32_t> ids, int32_t choices) const;
    std::vector<float> by_choice(std::span<const float> by_id) const;

private:
    int32_t speech_choices_;
    std::vector<int32_t> ids_;
    std::vector<int32_t> choice_of_id_;
};

}  // namespace vevo2
