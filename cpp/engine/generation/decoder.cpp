#include "generation/decoder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "layers/transformer.h"
#include "models/qwen2.h"
#include "models/whisper.h"

namespace vevo2 {
namespace {

constexpr int64_t chunk_tokens = 256;  // a prompt goes through in chunks of at most this
constexpr int64_t row_bucket = 8;      // which are padded to a multiple of this, to share graphs
constexpr int64_t length_bucket = 256;
constexpr int32_t batch_limit = 8;
constexpr size_t max_cached_graphs = 32;

int64_t capacity_for(int64_t length) { return GGML_PAD(length + row_bucket, length_bucket); }

const DecoderConfig& checked(const DecoderConfig& config, const Weights& weights) {
    checked_heads(weights, config.heads);
    require(config.layers > 0 && config.epsilon >= 0 && config.rope_base >= 0 &&
                config.audio_positions >= 0 &&
                weights.find("layers." + std::to_string(config.layers - 1) + ".qkv.weight"),
            "the decoder's sizes do not fit its weights");
    if (config.audio_positions > 0) check_whisper_decoder(weights, config);
    return config;
}

ggml_type cache_type(const Weights& weights) {
    return layer_storage(weights) == GGML_TYPE_F32 ? GGML_TYPE_F32 : GGML_TYPE_F16;
}

// Tells each row's slot and position to our kernels, or with a mask to stock ggml.
void place(const Placement& placement, std::span<const Token> tokens) {
    std::vector<int32_t> positions, slots;
    for (const Token& token : tokens) {
        positions.push_back(token.position);
        slots.push_back(token.slot);
    }
    write(placement.positions, positions);
    if (placement.slots) write(placement.slots, slots);
    if (!placement.mask) return;
    std::vector<ggml_fp16_t> mask(ggml_nelements(placement.mask), ggml_fp32_to_fp16(-INFINITY));
    for (size_t row = 0; row < tokens.size(); ++row) {
        std::fill_n(mask.begin() + row * placement.mask->ne[0], positions[row] + 1, 0);
    }
    write(placement.mask, mask);
}

// With no `rope_base` there is no RoPE. With no `visible`, it is for our kernels or only to store.
Placement new_placement(Graph& graph, const Heads& heads, float rope_base, int64_t rows,
                        int32_t slot, int64_t visible) {
    Tensor* positions = graph.input(GGML_TYPE_I32, rows);
    return {positions, Rope(graph, heads, rope_base > 0 ? positions : nullptr, rope_base),
            visible ? nullptr : graph.input(GGML_TYPE_I32, rows), slot,
            visible ? graph.input(GGML_TYPE_F16, visible, rows) : nullptr};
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
    Tensor *ids, *kept = nullptr;
    std::optional<Placement> in_text, in_audio;
    DecoderOutput output;

    Pass(const Shape& shape_, const Decoder& decoder) : shape(shape_), graph(*decoder.weights_) {
        const DecoderConfig& config = decoder.config_;
        const Scope net(graph, *decoder.weights_);
        const DecodeState* state = shape.state;
        ids = state ? state->token : graph.input(GGML_TYPE_I32, shape.rows);
        if (state) {
            in_text = {state->position,
                       Rope(graph, config.heads, state->position, config.rope_base), nullptr,
                       shape.slot, ggml_view_1d(net, state->mask, shape.visible, 0)};
        } else {
            in_text = new_placement(graph, config.heads, config.rope_base, shape.rows, shape.slot,
                                    shape.visible);
        }
        if (config.audio_positions) {
            const int64_t visible = shape.visible ? capacity_for(config.audio_positions) : 0;
            in_audio = new_placement(graph, config.heads, 0, shape.rows, shape.slot, visible);
        }
        if (shape.last_row_only) kept = graph.input(GGML_TYPE_I32, 1);

        const auto attend = [&](int layer, Tensor* qkv) {
            decoder.cache_.store(graph, layer, qkv, *in_text);
            return decoder.cache_.attend(graph, layer, qkv, *in_text);
        };
        const auto attend_to_audio = [&](int layer, Tensor* queries) {
            return decoder.audio_cache_.attend(graph, layer, queries, *in_audio);
        };
        const DecoderInput input{ids,    in_text->positions, kept, shape.head,
                                 attend, attend_to_audio};
        output = in_audio ? whisper_decoder(net, config, input) : qwen2(net, config, input);
        if (state) {
            graph.effect(ggml_cpy(net, output.logits, state->logits));
        } else {
            graph.output(output.logits);
        }
        if (in_audio) graph.output(output.alignment_queries);
        graph.allocate_own_arena();
    }

    void feed(std::vector<Token> tokens, int32_t audio_positions) {
        std::vector<int32_t> values;
        for (const Token& token : tokens) values.push_back(token.id);
        write(ids, values);
        place(*in_text, tokens);
        if (!in_audio) return;
        for (Token& token : tokens) token.position = audio_positions - 1;  // each sees all of it
        place(*in_audio, tokens);
    }
};

Decoder::Decoder(std::shared_ptr<Weights> weights, const DecoderConfig& config)
    : weights_(std::move(weights)),
      config_(checked(config, *weights_)),
      on_kernels_(attention_kernels(device(), config.heads)),
      cache_(device(), config, cache_type(*weights_), max_batch() + 1),
      audio_cache_(device(), config, cache_type(*weights_), max_batch()) {}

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

void Decoder::store_audio(int32_t slot, Rows states) {
    audio_cache_.clear_slot(slot, capacity_for(config_.audio_positions));
    Graph graph(*weights_);
    const Scope net(graph, *weights_);
    Tensor* input = graph.input(GGML_TYPE_F32, states.width, states.count());
    const Placement placement = new_placement(graph, config_.heads, 0, states.count(), slot, 0);
    for (int i = 0; i < config_.layers; ++i) {
        audio_cache_.store(graph, i, whisper_audio_keys_values(net, i, input), placement);
    }
    graph.allocate();
    write(input, states.values);
    std::vector<Token> rows;
    for (int32_t position : count_from(0, states.count())) rows.push_back({0, slot, position});
    place(placement, rows);
    graph.run();
}

// A slot takes 150 MB in Whisper-medium. The first stays, since stock graphs point into it.
void Decoder::drop_audio(int32_t slot) {
    if (slot > 0) audio_cache_.free_slot(slot);
}

DecoderOutput Decoder::prefill(std::span<const int32_t> ids, int32_t slot, int32_t position,
                               OutputHead head) {
    DecoderOutput output{};
    in_chunks(ids, slot, position, [&](std::span<const Token> tokens, int64_t count) {
        output = run(tokens, count, {std::ssize(tokens), head, true});
    });
    return output;
}

DecoderOutput Decoder::decode(std::span<const Token> tokens, OutputHead head) {
    return run(tokens, std::ssize(tokens), {std::ssize(tokens), head});
}

void Decoder::start_decode(const DecodeState& state, int32_t position) {
    const int64_t visible = GGML_PAD(position + 1, length_bucket);
    pass_for({.rows = 1, .head = OutputHead::speech, .visible = visible, .state = &state})
        .graph.start();
}

Matrix Decoder::score(std::span<const int32_t> ids) {
    require(!config_.audio_positions, "Whisper cannot score a text with no audio");
    const int32_t slot = max_batch();
    clear_slot(slot, std::ssize(ids));
    Matrix all{};
    in_chunks(ids, slot, 0, [&](std::span<const Token> tokens, int64_t count) {
        const Shape shape{std::ssize(tokens), OutputHead::vocabulary};
        const Matrix chunk = read_finite(run(tokens, count, shape).logits, "the AR model");
        all.width = chunk.width;
        all.values.insert(all.values.end(), chunk.values.begin(),
                          chunk.values.begin() + count * chunk.width);
    });
    return all;
}

void Decoder::drop_watched_graphs() {
    passes_.remove_if([](const Pass& pass) { return pass.shape.watcher != 0; });
}

DecoderOutput Decoder::run(std::span<const Token> tokens, int64_t real_rows, Shape shape) {
    if (const Watcher* watcher = device().watcher()) shape.watcher = watcher->id;
    if (!on_kernels_) {
        shape.visible = GGML_PAD(tokens.back().position + 1, length_bucket);
        shape.slot = tokens.back().slot;
    }
    Pass& pass = pass_for(shape);
    pass.feed({tokens.begin(), tokens.end()}, config_.audio_positions);
    if (pass.kept) write(pass.kept, std::array{int32_t(real_rows - 1)});
    pass.graph.run(real_rows);
    return pass.output;
}

Decoder::Pass& Decoder::pass_for(const Shape& shape) {
    // The whole vocabulary's logits for a chunk take up to 170 MB, too much to keep beside others.
    passes_.remove_if([&](const Pass& pass) {
        return pass.shape.head == OutputHead::vocabulary && pass.output.logits->ne[1] > 1 &&
               pass.shape != shape;
    });
    const auto found = std::ranges::find(passes_, shape, &Pass::shape);
    if (found != passes_.end()) {
        passes_.splice(passes_.begin(), passes_, found);
    } else {
        device().finish();  // a GPU may still be running a graph that is dropped here
        if (passes_.size() == max_cached_graphs) passes_.pop_back();
        passes_.emplace_front(shape, *this);
        ++graphs_built_;
    }
    return passes_.front();
}

}  // namespace vevo2
