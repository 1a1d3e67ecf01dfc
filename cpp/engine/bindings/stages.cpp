#include <map>

#include "bindings/calls.h"
#include "layers/linear.h"
#include "models/flow.h"
#include "models/tokenizer.h"
#include "models/vocos.h"
#include "models/whisper.h"

namespace vevo2 {
namespace {

// Runs one linear layer, to check a kernel or a GPU driver against a reference.
Array<float> apply_linear(const Weights& weights, const Array<float>& x, const std::string& name) {
    const std::map<std::string, Activation> activations{{"none", Activation::none},
                                                        {"gelu", Activation::gelu},
                                                        {"silu", Activation::silu},
                                                        {"swiglu", Activation::swiglu}};
    const Rows rows = rows_of(x);
    return to_array(on_device(weights.device(), {}, [&] {
        Graph graph(weights);
        Tensor* input = graph.input(GGML_TYPE_F32, rows.width, rows.count());
        Tensor* result = graph.output(
            linear(Scope(graph, weights), input, {.activation = activations.at(name)}));
        graph.allocate();
        write(input, rows.values);
        graph.run();
        return read_finite(result, "the layer");
    }));
}

}  // namespace

void bind_stages(py::module_& module) {
    module.def("apply_linear", apply_linear);

    module.def("encode_whisper",
               [](const Weights& weights, int layers, int heads, const Array<float>& mel,
                  int64_t frames, const PythonCallbacks& callbacks) {
                   const Rows rows = rows_of(mel);
                   return to_array(on_device(weights.device(), callbacks, [&] {
                       return encode_whisper(weights, layers, heads, rows, frames);
                   }));
               });

    module.def("whisper_alignment", [](const Weights& weights, int heads,
                                       const Array<float>& states, const Array<float>& queries,
                                       const PythonCallbacks& callbacks) {
        const Rows heard = rows_of(states), asked = rows_of(queries);
        return to_array(on_device(weights.device(), callbacks,
                                  [&] { return whisper_alignment(weights, heads, heard, asked); }));
    });

    module.def("encode_codes",
               [](const Weights& weights, int halvings, int layers, const Array<float>& chroma,
                  const std::optional<Array<float>>& whisper, const PythonCallbacks& callbacks) {
                   const Rows pitches = rows_of(chroma);
                   const auto states = whisper ? std::optional(rows_of(*whisper)) : std::nullopt;
                   return to_array(on_device(weights.device(), callbacks, [&] {
                       return encode_codes(weights, halvings, layers, pitches, states);
                   }));
               });

    py::class_<FlowConfig>(module, "FlowConfig")
        .def(py::init<int, int, int>(), py::arg("layers"), py::arg("heads"), py::arg("doublings"));
    py::class_<FlowStep>(module, "FlowStep")
        .def(py::init<float, float, float, float>(), py::arg("time"), py::arg("size"),
             py::arg("carry"), py::arg("guidance"))
        .def_readonly("time", &FlowStep::time)
        .def_readonly("size", &FlowStep::size)
        .def_readonly("carry", &FlowStep::carry);
    module.def("integrate_flow", [](const Weights& weights, const FlowConfig& config,
                                    std::vector<int32_t> codes, const Array<float>& prompt,
                                    const Array<float>& noise, std::vector<FlowStep> steps,
                                    const Progress& progress, const PythonCallbacks& callbacks) {
        const FlowRequest request{std::move(codes), rows_of(prompt), rows_of(noise),
                                  std::move(steps)};
        return to_array(on_device(weights.device(), callbacks, [&] {
            return integrate_flow(weights, config, request, progress);
        }));
    });

    module.def("predict_spectrum", [](const Weights& weights, int layers, const Array<float>& mel,
                                      const PythonCallbacks& callbacks) {
        const Rows rows = rows_of(mel);
        return to_array(on_device(weights.device(), callbacks,
                                  [&] { return predict_spectrum(weights, layers, rows); }));
    });
}

}  // namespace vevo2
