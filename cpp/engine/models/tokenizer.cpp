#include "models/tokenizer.h"

#include "layers/convolution.h"

namespace vevo2 {

std::vector<int32_t> encode_codes(const Weights& weights, int halvings, int layers, Rows chroma,
                                  std::optional<Rows> whisper) {
    require(!whisper || whisper->count() == chroma.count(), "the features differ in length");
    Graph graph(weights);
    const Scope net(graph, weights);

    Tensor* pitches = graph.input(GGML_TYPE_F32, chroma.width, chroma.count());
    Tensor* states = whisper ? graph.input(GGML_TYPE_F32, whisper->width, chroma.count()) : nullptr;
    Tensor* x = linear(net["chroma"], pitches);
    if (states) x = linear(net["whisper"], states, {.residual = x});
    for (int i = 0; i < halvings; ++i)
        x = convolve(net["halve"].layer(i), x, 2, {.activation = Activation::gelu});
    x = linear(net["widen"], convnext(net["stack"], x, layers));
    Tensor* latents = graph.output(net.expose("latents", linear(net["project"], x)));
    // The codebook's rows have unit length, so the nearest has the largest dot product, and the
    // latents need no normalising.
    Tensor* codes = graph.output(ggml_argmax(net, linear(net["codebook"], latents)));

    graph.allocate();
    write(pitches, chroma.values);
    if (states) write(states, whisper->values);
    graph.run();
    read_finite(latents, "the audio tokenizer");
    return read<int32_t>(codes);
}

}  // namespace vevo2
