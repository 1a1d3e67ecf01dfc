#include "runtime/graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace vevo2 {

Graph::Graph(const Weights& weights) : device_(weights.device()), kernels_(weights.kernels()) {
    // The costliest layer, the flow model's on stock ggml, has 4 weights and about 50 nodes.
    const size_t nodes = 256 + 16 * weights.size();
    context_ = new_context(nodes, ggml_graph_overhead_custom(nodes, false));
    graph_ = ggml_new_graph_custom(context(), nodes, false);
}

Tensor* Graph::input(ggml_type type, int64_t ne0, int64_t ne1) {
    require(ne0 > 0 && ne1 > 0, "an input is empty");
    Tensor* tensor = ggml_new_tensor_2d(context(), type, ne0, ne1);
    ggml_set_input(tensor);
    return output(tensor);  // the arena never reuses an output's memory
}

Tensor* Graph::output(Tensor* tensor) {
    ggml_set_output(tensor);
    if (tensor->view_src) ggml_set_output(tensor->view_src);
    effect(tensor);
    return tensor;
}

void Graph::allocate_to_keep() {
    own_arena_ = device_.new_arena();
    place_in(own_arena_.get());
}

void Graph::place_in(ggml_gallocr_t arena) {
    require(ggml_gallocr_reserve(arena, graph_) && ggml_gallocr_alloc_graph(arena, graph_),
            "out of memory for a stage's activations");
    prefer_huge_pages(ggml_graph_node(graph_, 0)->buffer);
}

void Graph::run() {
    const ggml_status status = ggml_backend_graph_compute(device_.backend(), graph_);
    if (status != GGML_STATUS_SUCCESS) throw Error(ggml_status_to_string(status));
}

Matrix read_finite(const Tensor* tensor, const char* stage) {
    Matrix matrix{read<float>(tensor), tensor->ne[0]};
    if (!std::ranges::all_of(matrix.values, [](float value) { return std::isfinite(value); })) {
        throw Error(std::string(stage) + " gave NaN or infinity: its weights may be damaged");
    }
    return matrix;
}

std::vector<int32_t> count_from(int64_t first, int64_t count) {
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), static_cast<int32_t>(first));
    return values;
}

}  // namespace vevo2
