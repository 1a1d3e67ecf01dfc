#include "generation/vocabulary.h"

#include "runtime/error.h"

namespace vevo2 {

Vocabulary::Vocabulary(std::vector<int32_t> speech_ids, int64_t tokens)
    : speech_choices_(int32_t(speech_ids.size())),
      ids_(std::move(speech_ids)),
      choice_of_id_(tokens, -1) {
    require(codes() > 0, "the speech head has no codes");
    for (int32_t choice = 0; choice < speech_choices_; ++choice) {
        const int32_t id = ids_[choice];
        require(id >= 0 && id < tokens && choice_of_id_[id] < 0,
                "a code's token id is repeated or outside the vocabulary");
        choice_of_id_[id] = choice;
    }
    for (int32_t id = 0; id < tokens; ++id) {
        if (choice_of_id_[id] >= 0) continue;
        choice_of_id_[id] = int32_t(ids_.size());
        ids_.push_back(id);
    }
}

std::vector<int32_t> Vocabulary::choices_in(std::span<const int32_t> ids, int32_t choices) const {
    std::vector<int32_t> found;
    for (int32_t id : ids) {
        if (choice_of_id_[id] < choices) found.push_back(choice_of_id_[id]);
    }
    return found;
}

std::vector<float> Vocabulary::by_choice(std::span<const float> by_id) const {
    std::vector<float> values;
    values.reserve(ids_.size());
    for (int32_t id : ids_) values.push_back(by_id[id]);
    return values;
}

}  // namespace vevo2
