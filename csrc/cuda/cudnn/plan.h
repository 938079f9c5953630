// Which calls go to cuDNN, and how their tensors are described to it. Pure functions,
// free of torch, CUDA and cuDNN. No plan means that our own kernel runs.
#pragma once

#include <array>
#include <optional>

#include "kernels/pool/window.h"
#include "opsmith/cuda/operands.h"

namespace qops::cudnn {

// Of an int8 tensor, in cuDNN's order: batch, channels, height, width.
struct Layout {
  std::array<int, 4> sizes;
  std::array<int, 4> strides;

  bool operator==(const Layout&) const = default;
};

struct PoolPlan {
  Layout input_layout;
  const void* input;
  Layout out_layout;
  void* out;
  // For the rows, and then the columns.
  std::array<int, 2> window;
  std::array<int, 2> padding;
  std::array<int, 2> stride;
};

std::optional<PoolPlan> plan_max_pool(opsmith::cuda::CodeType type, const void* input,
                                      const kernels::Pooling& pooling,
                                      const opsmith::cuda::Output& out,
                                      size_t cudnn_version);

}  // namespace qops::cudnn
