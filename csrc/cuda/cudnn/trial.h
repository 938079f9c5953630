// cuDNN's documentation does not say how int8 pooling treats padding and the lowest
// code. So each device shows that, once for each layout, before we rely on it.
#pragma once

#include <ATen/core/Tensor.h>

#include "cuda/cudnn/plan.h"

namespace qops::cudnn {

// Whether cuDNN is known to pool the plan's layout exactly on the device of `out`. The
// first call waits for the GPU, unless a graph is being captured.
bool is_trusted(const PoolPlan& plan, const at::Tensor& out);

}  // namespace qops::cudnn
