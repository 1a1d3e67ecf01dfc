#include "runtime/graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace vevo2 {

// The costliest layer, the flow model's without flash attention, has 4 weights and 70 nodes.
Graph::Graph(const Weights& weights) : Graph(weights.device(), 256 + 24 * weights.size()) {
    kernels_ = weights.kernels();
}

Graph::Graph(Device& device, size_t nodes)
    : device_(device),
      context_(new_context(nodes, ggml_graph_overhead_custom(nodes, false))),
      graph_(ggml_new_graph_custom(context(), nodes, false)) {}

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

Tensor* Graph::expose(const std::string& name, Tensor* tensor) {
    const Watcher* watcher = device_.watcher();
    if (watcher && watcher->wants(name)) exposed_.emplace_back(name, output(tensor));
    return tensor;
}

const Tensor* Graph::unsupported_node() const {
    const std::span nodes(ggml_graph_nodes(graph_), ggml_graph_n_nodes(graph_));
    const auto found = std::ranges::find_if(nodes, [&](Tensor* n) { return !device_.supports(n); });
    return found == nodes.end() ? nullptr : *found;
}

void Graph::place_in(ggml_gallocr_ptr& arena) {
    if (const Tensor* node = unsupported_node()) {
        throw Error(std::string("this device cannot run ") + ggml_op_desc(node) +
                    " at this model's sizes and storage: use the CPU");
    }
    device_.place(graph_, arena);
}

void Graph::run(int64_t real_rows) {
    start();
    device_.finish();
    for (const auto& [name, tensor] : exposed_) {
        Matrix matrix{read<float>(tensor), tensor->ne[0]};
        matrix.values.resize(std::min(real_rows, ggml_nrows(tensor)) * matrix.width);
        device_.watcher()->see(name, std::move(matrix));
    }
}

void require_finite(std::span<const float> values, const char* stage) {
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        throw Error(std::string(stage) +
                    " gave NaN or infinity: its weights are damaged, or need bf16 or f32 storage");
    }
}

Matrix read_finite(const Tensor* tensor, const char* stage) {
    Matrix matrix{read<float>(tensor), tensor->ne[0]};
    require_finite(matrix.values, stage);
    return matrix;
}

std::vector<int32_t> count_from(int64_t first, int64_t count) {
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), static_cast<int32_t>(first));
    return values;
}

}  // namespace vevo2
