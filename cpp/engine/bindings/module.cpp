#include "bindings/arrays.h"

PYBIND11_MODULE(_engine, module) {
    namespace py = pybind11;
    // Failures reach the caller as exceptions; ggml's own lines would only clutter a terminal.
    ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
    py::register_local_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(thrown);
        } catch (const vevo2::Error& error) {
            py::set_error(py::module_::import("vevo2.errors").attr("EngineError"), error.what());
        }
    });
    vevo2::bind_runtime(module);
    vevo2::bind_stages(module);
    vevo2::bind_generation(module);
}
