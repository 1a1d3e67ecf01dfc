#pragma once

#include "runtime/graph.h"

namespace vevo2 {

struct FlowConfig {
    int layers;
    int heads;
    int doublings;  // from the codes' rate to the mel's
};

// x += size * velocity + carry * the previous step's velocity
struct FlowStep {
    float time;
    float size;
    float carry;
    float guidance;  // 0 skips the unconditional rows
};

struct FlowRequest {
    std::vector<int32_t> codes;  // the voice's, then the target's
    Rows prompt;                 // the voice's mel
    Rows noise;                  // one row for each frame after the prompt
    std::vector<FlowStep> steps;
};

// The target's mel.
Matrix integrate_flow(const Weights& weights, const FlowConfig& config, const FlowRequest& request,
                      const Progress& progress);

}  // namespace vevo2
