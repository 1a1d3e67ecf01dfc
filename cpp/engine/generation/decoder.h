#pragma once

#include <list>
#include <optional>

#include "generation/kv_cache.h"

namespace vevo2 {

struct Token {
    int32_t id;
    int32_t slot;
    int32_t position;
};

// Qwen2 with its KV cache and its prefill and decode graphs, which last from request to request.
class Decoder {
public:
    Decoder(std::shared_ptr<Weights> weights, const Qwen2Config& config);
    ~Decoder();

    const Weights& weights() const { return *weights_; }
    const Qwen2Config& config() const { return config_; }
    int graphs_built() const { return graphs_built_; }
    // The most sequences that can be decoded together with each one's result unchanged.
    int64_t max_batch() const;

    // Makes room for `slots` sequences of `length` tokens. May drop what the cache holds.
    void reserve(int64_t slots, int64_t length);
    void copy_slot(int32_t from, int32_t to) { cache_->copy_slot(from, to); }

    // Continues a sequence from `position`. Gives the speech head's logits after the last token,
    // or the whole vocabulary's after each.
    Matrix prefill(std::span<const int32_t> ids, int32_t slot, int32_t position, OutputHead head);
    // Continues several sequences by a token each. Gives the speech head's logits.
    Matrix decode(std::span<const Token> tokens);

private:
    struct Shape {
        int64_t rows;
        int64_t visible;  // cache positions that stock ggml reads; 0 on our kernels
        bool last_row_only;
        OutputHead head;
        bool operator==(const Shape&) const = default;
    };
    struct Pass;

    Matrix run(std::span<const Token> tokens, std::optional<int32_t> only_row, OutputHead head);
    Pass& pass_for(const Shape& shape);

    std::shared_ptr<Weights> weights_;
    Qwen2Config config_;
    bool on_kernels_;
    std::optional<KvCache> cache_;
    std::list<Pass> passes_;  // most recently used first
    int graphs_built_ = 0;
};

}  // namespace vevo2
