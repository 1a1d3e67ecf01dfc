#include "models/whisper.h"

#include "layers/convolution.h"
#include "layers/transformer.h"

namespace vevo2 {

Matrix encode_whisper(const Weights& weights, int layers, int heads, Rows mel, int64_t frames) {
    constexpr float epsilon = 1e-5f;
    Graph graph(weights);
    const Scope net(graph, weights);
    Tensor* positions = net.tensor("positions");
    require(mel.count() == 2 * positions->ne[1], "Whisper needs a whole window of mel frames");
    require(layers > 0, "Whisper needs a layer");
    require(frames <= positions->ne[1], "more frames were asked for than Whisper's window holds");

    Tensor* input = graph.input(GGML_TYPE_F32, mel.width, mel.count());
    Tensor* kept = graph.input(GGML_TYPE_I32, frames);
    Tensor* x = convolve(net["conv1"], input, 1, {.activation = Activation::gelu});
    x = net.expose(
        "input",
        ggml_add(net, convolve(net["conv2"], x, 2, {.activation = Activation::gelu}), positions));
    const Heads shape = equal_heads(weights, heads);
    const FullAttention attend(graph, shape, {x->ne[1]}, layer_storage(weights),
                               Rope(graph, shape, nullptr, 0), GpuAttention::f32_sums);
    for (int i = 0; i < layers; ++i) {
        const Scope layer = net.layer(i);
        x = transformer_block(
            layer, x, attend,
            {layer_norm(layer["attention_norm"], epsilon), layer_norm(layer["mlp_norm"], epsilon),
             Activation::gelu, i + 1 == layers ? kept : nullptr});
    }
    Tensor* states = graph.output(normalize(net, x, layer_norm(net["norm"], epsilon)));
    net.expose("states", states);

    graph.allocate();
    write(input, mel.values);
    write(kept, count_from(0, frames));
    graph.run();
    return read_finite(states, "Whisper");
}

}  // namespace vevo2
