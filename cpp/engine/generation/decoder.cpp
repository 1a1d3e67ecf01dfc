#include "generation/decoder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/transformer.h"

namespace vevo2 {
namespace {

constexpr int64_t chunk_tokens = 256;  // a prompt goes through in chunks of at most this
constexpr int64_t row_bucket = 8;      // which are padded to a multiple of this, to share graphs
constexpr int64_t length_bucket = 256;
constexpr int64_t batch_limit = 8;
constexpr size_t kept_graphs = 32;

}  // namespace

struct Decoder::Pass {
    Shape shape;
    Graph graph;
    Tensor* ids = graph.input(GGML_TYPE_I32, shape.rows);
    Tensor* slots = graph.input(GGML_TYPE_I32, shape.rows);
    Tensor* positions = graph.input(GGML_TYPE_I32, shape.rows);
    Tensor* kept = shape.last_row_only ? graph.input(GGML_TYPE_I32, 1) : nullptr;
    Tensor* mask = shape.visible ? graph.input(GGML_TYPE_F16, shape.visible, shape.rows) : nullptr;
    Tensor* logits;

    Pass(const Shape& shape_, const Weights& weights, const Qwen2Config& config,
         const KvCache& cache)
        : shape(shape_), graph(weights) {
        const Rope rope(graph, config.heads, positions, config.rope_base);
        const Placement placement{slots, positions, rope, mask};
        const auto attend = [&](int layer, Tensor* qkv) {
            return cache.attend(graph, layer, qkv, placement);
        };
        logits = graph.output(qwen2(Scope(graph, weights), config, ids, kept, shape.head, attend));
        graph.allocate_to_keep();
    }

    void place(std::span<const Token> tokens) {
        const auto write_field = [&](Tensor* input, int32_t Token::* field) {
            std::vector<int32_t> values;
            for (const Token& token : tokens) values.push_back(token.*field);
            write(input, values);
        };
        write_field(ids, &Token::id);
        write_field(slots, &Token::slot);
        write_field(positions, &Token::position);
        if (!mask) return;
        std::vector<ggml_fp16_t> causal(ggml_nelements(mask), ggml_fp32_to_fp16(-INFINITY));
        for (size_t row = 0; row < tokens.size(); ++row) {
            std::fill_n(causal.begin() + row * shape.visible, tokens[row].position + 1, 0);
        }
        write(mask, causal);
    }
};

Decoder::Decoder(std::shared_ptr<Weights> weights, const Qwen2Config& config)
    : weights_(std::move(weights)),
      config_(config),
      on_kernels_(attention_kernels(weights_->device(), config.heads)) {}

Decoder::~Decoder() = default;

// Stock ggml picks its product by the number of rows, and they round differently.
int64_t Decoder::max_batch() const { return on_kernels_ ? batch_limit : 1; }

void Decoder::reserve(int64_t slots, int64_t length) {
    const int64_t capacity = GGML_PAD(length + row_bucket, length_bucket);
    if (cache_ && slots <= cache_->slots() && capacity <= cache_->capacity()) return;
    passes_.clear();
    const bool exact = layer_storage(*weights_) == GGML_TYPE_F32;
    cache_.emplace(weights_->device(), config_, exact ? GGML_TYPE_F32 : GGML_TYPE_F16, slots,
                   capacity);
}

Matrix Decoder::prefill(std::span<const int32_t> ids, int32_t slot, int32_t position,
                        OutputHead head) {
    Matrix all{};
    while (!ids.empty()) {
        const int64_t count = std::min<int64_t>(std::ssize(ids), chunk_tokens);
        // Padding lands after the sequence's end, where no token looks until it is overwritten.
        std::vector<Token> tokens;
        for (int32_t i = 0; i < GGML_PAD(count, row_bucket); ++i) {
            tokens.push_back({i < count ? ids[i] : ids[0], slot, position + i});
        }
        if (head == OutputHead::speech) {
            all = run(tokens, count - 1, head);
        } else {
            const Matrix chunk = run(tokens, std::nullopt, head);
            all.width = chunk.width;
            all.values.insert(all.values.end(), chunk.values.begin(),
                              chunk.values.begin() + count * chunk.width);
        }
        ids = ids.subspan(count);
        position += count;
    }
    return all;
}

Matrix Decoder::decode(std::span<const Token> tokens) {
    return run(tokens, std::nullopt, OutputHead::speech);
}

Matrix Decoder::run(std::span<const Token> tokens, std::optional<int32_t> only_row,
                    OutputHead head) {
    const int64_t visible = on_kernels_ ? 0 : GGML_PAD(tokens.back().position + 1, length_bucket);
    Pass& pass = pass_for({std::ssize(tokens), visible, only_row.has_value(), head});
    pass.place(tokens);
    if (only_row) write(pass.kept, std::array{*only_row});
    pass.graph.run();
    return read_finite(pass.logits, "the AR model");
}

Decoder::Pass& Decoder::pass_for(const Shape& shape) {
    // A whole-vocabulary pass holds up to 170 MB, too much to keep beside others.
    passes_.remove_if([&](const Pass& pass) {
        return pass.shape.head != OutputHead::speech && pass.shape != shape;
    });
    const auto found = std::ranges::find(passes_, shape, &Pass::shape);
    if (found != passes_.end()) {
        passes_.splice(passes_.begin(), passes_, found);
    } else {
        if (passes_.size() == kept_graphs) passes_.pop_back();
        passes_.emplace_front(shape, *weights_, config_, *cache_);
        ++graphs_built_;
    }
    return passes_.front();
}

}  // namespace vevo2
