#include "generation/decoder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "layers/transformer.h"

namespace vevo2 {
namespace {

constexpr int64_t chunk_tokens = 256;  // a prompt goes through in chunks of at most this
constexpr int64_t row_bucket = 8;      // which are padded to a multiple of this, to share graphs
constexpr int64_t length_bucket = 256;
constexpr int32_t batch_limit = 8;
constexpr size_t max_cached_graphs = 32;

int64_t capacity_for(int64_t length) { return GGML_PAD(length + row_bucket, length_bucket); }

const Qwen2Config& checked(const Qwen2Config& config, const Weights& weights) {
    checked_heads(weights, config.heads);
    require(config.layers > 0 && config.epsilon >= 0 &&
                weights.find("layers." + std::to_string(config.layers - 1) + ".qkv.weight"),
            "the AR model's sizes do not fit its weights");
    return config;
}

// Calls `run` with each chunk's tokens, and how many of them are not padding.
template <class Run>
void in_chunks(std::span<const int32_t> ids, int32_t slot, int32_t position, Run run) {
    while (!ids.empty()) {
        const auto count = int32_t(std::min<int64_t>(std::ssize(ids), chunk_tokens));
        // Padding is cached past the sequence's end, and is overwritten before any token attends to
        // it.
        std::vector<Token> tokens;
        for (int32_t i = 0; i < GGML_PAD(count, row_bucket); ++i) {
            tokens.push_back({i < count ? ids[i] : ids[0], slot, position + i});
        }
        run(tokens, count);
        ids = ids.subspan(count);
        position += count;
    }
}

}  // namespace

struct Decoder::Pass {
    Shape shape;
    Graph graph;
    Tensor *ids, *positions, *slots = nullptr, *mask = nullptr, *kept = nullptr, *logits;

    Pass(const Shape& shape_, const Weights& weights, const Qwen2Config& config,
         const KvCache& cache)
        : shape(shape_), graph(weights) {
        const Scope net(graph, weights);
        const DecodeState* state = shape.state;
        ids = state ? state->token : graph.input(GGML_TYPE_I32, shape.rows);
        positions = state ? state->position : graph.input(GGML_TYPE_I32, shape.rows);
        if (state) {
            mask = ggml_view_1d(net, state->mask, shape.visible, 0);
        } else if (shape.visible) {
            mask = graph.input(GGML_TYPE_F16, shape.visible, shape.rows);
        } else {
            slots = graph.input(GGML_TYPE_I32, shape.rows);
        }
        if (shape.last_row_only) kept = graph.input(GGML_TYPE_I32, 1);

        const Rope rope(graph, config.heads, positions, config.rope_base);
        const Placement placement{positions, rope, slots, shape.slot, mask};
        const auto attend = [&](int layer, Tensor* qkv) {
            return cache.attend(graph, layer, qkv, placement);
        };
        logits = qwen2(net, config, ids, kept, shape.head, attend);
        state ? graph.effect(ggml_cpy(net, logits, state->logits)) : void(graph.output(logits));
        graph.allocate_own_arena();
    }

    void place(std::span<const Token> tokens) {
        const auto write_field = [&](Tensor* input, int32_t Token::* field) {
            std::vector<int32_t> values;
            for (const Token& token : tokens) values.push_back(token.*field);
            write(input, values);
        };
        write_field(ids, &Token::id);
        write_field(positions, &Token::position);
        if (slots) return write_field(slots, &Token::slot);
        std::vector<ggml_fp16_t> causal(ggml_nelements(mask), ggml_fp32_to_fp16(-INFINITY));
        for (size_t row = 0; row < tokens.size(); ++row) {
            std::fill_n(causal.begin() + row * shape.visible, tokens[row].position + 1, 0);
        }
        write(mask, causal);
    }
};

Decoder::Decoder(std::shared_ptr<Weights> weights, const Qwen2Config& config)
    : weights_(std::move(weights)),
      config_(checked(config, *weights_)),
      on_kernels_(attention_kernels(device(), config.heads)),
      cache_(device(), config,
             layer_storage(*weights_) == GGML_TYPE_F32 ? GGML_TYPE_F32 : GGML_TYPE_F16,
             max_batch() + 1) {}

Decoder::~Decoder() = default;

// Stock ggml picks its product kernel by the number of rows, so batching would change the results.
int32_t Decoder::max_batch() const { return on_kernels_ ? batch_limit : 1; }

int64_t Decoder::max_positions() const { return capacity_for(config_.context); }

void Decoder::clear_slot(int32_t slot, int64_t length) {
    if (!on_kernels_ && capacity_for(length) > cache_.capacity(slot)) {
        passes_.remove_if([&](const Pass& pass) { return pass.shape.slot == slot; });
    }
    cache_.clear_slot(slot, capacity_for(length));
}

Tensor* Decoder::prefill(std::span<const int32_t> ids, int32_t slot, int32_t position,
                         OutputHead head) {
    Tensor* logits = nullptr;
    in_chunks(ids, slot, position, [&](std::span<const Token> tokens, int64_t count) {
        logits = run(tokens, count, {std::ssize(tokens), head, true});
    });
    return logits;
}

Tensor* Decoder::decode(std::span<const Token> tokens, OutputHead head) {
    return run(tokens, std::ssize(tokens), {std::ssize(tokens), head});
}

void Decoder::start_decode(const DecodeState& state, int32_t position) {
    const int64_t visible = GGML_PAD(position + 1, length_bucket);
    pass_for({.rows = 1, .head = OutputHead::speech, .visible = visible, .state = &state})
        .graph.start();
}

Matrix Decoder::score(std::span<const int32_t> ids) {
    const int32_t slot = max_batch();
    clear_slot(slot, std::ssize(ids));
    Matrix all{};
    in_chunks(ids, slot, 0, [&](std::span<const Token> tokens, int64_t count) {
        const Shape shape{std::ssize(tokens), OutputHead::vocabulary};
        const Matrix chunk = read_finite(run(tokens, count, shape), "the AR model");
        all.width = chunk.width;
        all.values.insert(all.values.end(), chunk.values.begin(),
                          chunk.values.begin() + count * chunk.width);
    });
    return all;
}

void Decoder::drop_watched_graphs() {
    passes_.remove_if([](const Pass& pass) { return pass.shape.watcher != 0; });
}

Tensor* Decoder::run(std::span<const Token> tokens, int64_t real_rows, Shape shape) {
    if (const Watcher* watcher = device().watcher()) shape.watcher = watcher->id;
    if (!on_kernels_) {
        shape.visible = GGML_PAD(tokens.back().position + 1, length_bucket);
        shape.slot = tokens.back().slot;
    }
    Pass& pass = pass_for(shape);
    pass.place(tokens);
    if (pass.kept) write(pass.kept, std::array{int32_t(real_rows - 1)});
    pass.graph.run(real_rows);
    return pass.logits;
}

Decoder::Pass& Decoder::pass_for(const Shape& shape) {
    // The whole vocabulary's logits for a chunk take up to 170 MB, too much to keep beside others.
    passes_.remove_if([&](const Pass& pass) {
        return pass.shape.head == OutputHead::vocabulary && pass.logits->ne[1] > 1 &&
               pass.shape != shape;
    });
    const auto found = std::ranges::find(passes_, shape, &Pass::shape);
    if (found != passes_.end()) {
        passes_.splice(passes_.begin(), passes_, found);
    } else {
        device().finish();  // a GPU may still be running a graph that is dropped here
        if (passes_.size() == max_cached_graphs) passes_.pop_back();
        passes_.emplace_front(shape, *weights_, config_, cache_);
        ++graphs_built_;
    }
    return passes_.front();
}

}  // namespace vevo2
