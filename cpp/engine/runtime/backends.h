// What ggml's loaded back ends offer.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

namespace vevo2 {

struct DeviceInfo {
    std::string name;
    std::string backend;
    std::string description;
    bool integrated;
    std::vector<std::string> features;  // such as the instruction sets that it was built with
};

std::vector<DeviceInfo> list_devices();

// Finds a function in a back end that was loaded at run time. Null if it has none of that name.
template <class Function>
Function* backend_function(ggml_backend_dev_t device, const char* name) {
    ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(device);
    return reinterpret_cast<Function*>(ggml_backend_reg_get_proc_address(registry, name));
}

}  // namespace vevo2
