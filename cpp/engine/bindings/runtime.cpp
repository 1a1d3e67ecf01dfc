#include "bindings/arrays.h"
#include "runtime/storage.h"

namespace vevo2 {

void bind_runtime(py::module_& module) {
    module.def("ggml_version", ggml_version);
    module.def("kernel_sets", [] {
        std::vector<std::string> names;
        for (const Kernels* kernels : supported_kernels()) names.emplace_back(kernels->name);
        names.emplace_back("stock");
        return names;
    });

    py::class_<DeviceInfo>(module, "DeviceInfo")
        .def_readonly("name", &DeviceInfo::name)
        .def_readonly("description", &DeviceInfo::description)
        .def_readonly("features", &DeviceInfo::features);
    module.def("list_devices", list_devices);
    py::class_<Device, std::shared_ptr<Device>>(module, "Device")
        .def(py::init<int, const std::string&>(), py::arg("threads"), py::arg("kernel_set"));

    module.def("storage_bytes", [](const std::string& type, int64_t rows, int64_t columns) {
        return storage_bytes(storage_type(type), rows, columns);
    });
    module.def("convert", [](const Array<float>& values, const std::string& type_name) {
        const Rows rows = rows_of(values);
        const ggml_type type = storage_type(type_name);
        Array<uint8_t> stored(storage_bytes(type, rows.count(), rows.width));
        void* data = stored.mutable_data();
        without_gil([&] { convert(rows.values.data(), rows.count(), rows.width, type, data); });
        return stored;
    });

    py::class_<WeightSpec>(module, "WeightSpec")
        .def(py::init([](std::string name, const std::string& type, int64_t rows, int64_t columns,
                         bool linear) {
            return WeightSpec{std::move(name), storage_type(type), rows, columns, linear};
        }));
    py::class_<Weights, std::shared_ptr<Weights>>(module, "Weights")
        .def(py::init<std::shared_ptr<Device>, const std::vector<WeightSpec>&, bool>(),
             py::arg("device").none(false), py::arg("specs"), py::arg("precise"))
        .def_property_readonly("bytes", &Weights::bytes)
        .def("upload", [](Weights& weights, const std::string& name, const Array<uint8_t>& stored) {
            const auto bytes = std::as_bytes(span_of(stored));
            without_gil([&] { weights.upload(name, bytes); });
        });
}

}  // namespace vevo2
