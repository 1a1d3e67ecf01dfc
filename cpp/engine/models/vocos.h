#pragma once

#include "runtime/graph.h"

namespace vevo2 {

// For each mel frame, a spectrum's log magnitudes and then its phases.
Matrix predict_spectrum(const Weights& weights, int layers, Rows mel);

}  // namespace vevo2
