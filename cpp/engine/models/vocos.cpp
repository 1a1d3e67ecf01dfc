#include "models/vocos.h"

#include "layers/convolution.h"

namespace vevo2 {

Matrix predict_spectrum(const Weights& weights, int layers, Rows mel) {
    Graph graph(weights);
    const Scope net(graph, weights);
    Tensor* input = graph.input(GGML_TYPE_F32, mel.width, mel.count());
    Tensor* spectrum = graph.output(linear(net["head"], convnext(net["stack"], input, layers)));
    net.expose("spectrum", spectrum);

    graph.allocate();
    write(input, mel.values);
    graph.run();
    return read_finite(spectrum, "the vocoder");
}

}  // namespace vevo2
