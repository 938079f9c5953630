// `parallel_for(begin, end, grain, function)`, on torch's threads.
#pragma once

#include <torch/csrc/stable/ops.h>

namespace opsmith {

using torch::stable::parallel_for;

}  // namespace opsmith
