#include "bindings/arrays.h"
#include "generation/generator.h"

namespace vevo2 {

void bind_generation(py::module_& module) {
    using namespace py::literals;

    py::class_<SamplerOptions>(module, "SamplerOptions")
        .def(py::init<uint64_t, float, int, float, int, float>(), "seed"_a, "repetition_penalty"_a,
             "min_new_tokens"_a, "temperature"_a, "top_k"_a, "top_p"_a);
    py::class_<Sampler>(module, "Sampler")
        .def(py::init<const SamplerOptions&, int32_t, const std::vector<int32_t>&>())
        .def("probabilities",
             [](Sampler& sampler, const Array<float>& logits) {
                 return to_array(sampler.probabilities(span_of(logits)));
             })
        .def("draw", [](Sampler& sampler, const Array<float>& logits) {
            return sampler.draw(span_of(logits));
        });

    py::class_<Qwen2Config>(module, "Qwen2Config")
        .def(py::init([](int layers, int heads, int kv_heads, int head_size, float epsilon,
                         float rope_base, int context) {
                 return Qwen2Config{
                     layers, {heads, kv_heads, head_size}, epsilon, rope_base, context};
             }),
             "layers"_a, "heads"_a, "kv_heads"_a, "head_size"_a, "epsilon"_a, "rope_base"_a,
             "context"_a);
    py::class_<GenerationRequest>(module, "GenerationRequest")
        .def(py::init<std::vector<int32_t>, SamplerOptions, int>());
    py::class_<Generation>(module, "Generation")
        .def_property_readonly("codes", [](const Generation& g) { return to_array(g.codes); })
        .def_readonly("ended", &Generation::ended);
    py::class_<GenerationReport>(module, "GenerationReport")
        .def_readonly("sequences", &GenerationReport::sequences)
        .def_readonly("prefilled_tokens", &GenerationReport::prefilled_tokens)
        .def_readonly("prefill_seconds", &GenerationReport::prefill_seconds)
        .def_readonly("decode_seconds", &GenerationReport::decode_seconds);

    py::class_<Generator>(module, "Generator")
        .def(py::init<std::shared_ptr<Weights>, const Qwen2Config&, std::vector<int32_t>>(),
             "weights"_a.none(false), "config"_a, "speech_ids"_a)
        .def_property_readonly("graphs_built", &Generator::graphs_built)
        .def("generate",
             [](Generator& generator, const std::vector<GenerationRequest>& requests,
                const py::object& progress) {
                 return without_gil(
                     [&] { return generator.generate(requests, progress_to(progress)); });
             })
        .def("logits", [](Generator& generator, const std::vector<int32_t>& ids) {
            return to_array(without_gil([&] { return generator.logits(ids); }));
        });
}

}  // namespace vevo2
