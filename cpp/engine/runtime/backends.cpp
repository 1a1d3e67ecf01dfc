#include "runtime/backends.h"

namespace vevo2 {

std::vector<DeviceInfo> list_devices() {
    std::vector<DeviceInfo> devices;
    for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(device);
        DeviceInfo info{ggml_backend_dev_name(device),
                        ggml_backend_reg_name(registry),
                        ggml_backend_dev_description(device),
                        ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU,
                        {}};
        if (auto features = backend_function<ggml_backend_feature*(ggml_backend_reg_t)>(
                device, "ggml_backend_get_features")) {
            for (auto* feature = features(registry); feature->name; ++feature) {
                info.features.emplace_back(feature->name);
            }
        }
        devices.push_back(std::move(info));
    }
    return devices;
}

}  // namespace vevo2
