// All that qops asks of cuDNN, so another of its APIs needs only another calls.cpp.
//
// A call runs on the current device and stream. It returns false, having written
// nothing, if cuDNN answers "not supported", and throws on any other
// failure.
#pragma once

#include "cuda/cudnn/plan.h"

namespace qops::cudnn {

// 0 in a build without cuDNN.
size_t version();

bool max_pool(const PoolPlan& plan);

}  // namespace qops::cudnn
