// numpy arrays in and out.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "runtime/graph.h"

namespace vevo2 {

namespace py = pybind11;

template <class Value>
using Array = py::array_t<Value, py::array::c_style | py::array::forcecast>;

template <class Value>
std::span<const Value> span_of(const Array<Value>& array) {
    return {array.data(), static_cast<size_t>(array.size())};
}

inline Rows rows_of(const Array<float>& array) {
    require(array.ndim() == 2 && array.size() > 0, "expected a matrix that is not empty");
    return {span_of(array), array.shape(1)};
}

template <class Value>
Array<Value> to_array(const std::vector<Value>& values) {
    return Array<Value>(std::ssize(values), values.data());
}

inline Array<float> to_array(Matrix matrix) {
    auto* owned = new std::vector<float>(std::move(matrix.values));
    const py::capsule owner(owned, [](void* p) { delete static_cast<std::vector<float>*>(p); });
    const py::ssize_t width = matrix.width;
    return Array<float>({std::ssize(*owned) / width, width}, owned->data(), owner);
}

}  // namespace vevo2
