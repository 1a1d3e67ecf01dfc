#pragma once

#include "generation/sampler.h"
#include "runtime/graph.h"

namespace vevo2 {

// One sequence's next decode step, kept on the device so that steps follow without the host.
struct Feed {
    Tensor* token;
    Tensor* position;
    Tensor* mask;    // 0 up to the position, then minus infinity
    Tensor* logits;  // the step's result
};

// A FixedChain and the draw as graph nodes. Its settings are tensors, so they rebuild nothing.
class DeviceSampler {
public:
    // `speech_ids` gives the token id of each choice. Positions stay under `positions`.
    DeviceSampler(Device& device, std::span<const int32_t> speech_ids, int64_t positions);

    bool can_run(const FixedChain& chain) const { return graph_for(chain) != nullptr; }
    const Feed& feed() const { return feed_; }

    // Takes over a sequence whose last token is at `position`, for at most `draws` draws.
    void begin(Sampler& sampler, const FixedChain& chain, int32_t position, int32_t draws);
    // Draws from the feed's logits, and leaves the choice in the feed. The host does not wait.
    void start_draw();
    // Waits for the draws started since the last call.
    std::vector<int32_t> collect();

private:
    std::unique_ptr<Graph> build(int64_t width) const;
    Tensor* penalized(ggml_context* context) const;
    Tensor* pick(ggml_context* context, Tensor* sorted) const;
    void record(Graph& graph, Tensor* choice) const;
    Graph* graph_for(const FixedChain& chain) const;

    Device& device_;
    int64_t choices_;
    ggml_context_ptr context_;
    Feed feed_;
    Tensor *ids_, *factors_, *biases_, *rank_bars_;  // one for each choice
    Tensor *uniforms_, *drawn_;                      // by position
    Tensor *penalty_, *temperature_, *top_p_, *min_p_, *zero_;
    ggml_backend_buffer_ptr buffer_;
    std::unique_ptr<Graph> narrow_, wide_;  // null where the device lacks an operation

    Graph* graph_ = nullptr;
    std::vector<float> final_biases_;                      // once the end tokens are allowed
    int64_t first_end_ = 0, started_ = 0, collected_ = 0;  // positions
};

}  // namespace vevo2
