// Checks and chooses scales and zero points that stay in the GPU's memory.
#pragma once

#include "kernels/calibration.h"
#include "opsmith/cuda/operands.h"

namespace qops::cuda {

// Asserts on the device what opsmith::check_parameters checks on the host.
void check_parameters(opsmith::cuda::Queue queue, const double* scales,
                      const int64_t* zero_points, int64_t count,
                      kernels::CodeRange codes);

// The least and the greatest value of each channel, either of which may be NaN.
struct Extremes {
  const float* lowest;
  const float* highest;
  int64_t channels;
};

void choose_parameters(opsmith::cuda::Queue queue, Extremes extremes,
                       kernels::CodeRange codes, bool is_symmetric, double* scales,
                       int64_t* zero_points);

}  // namespace qops::cuda
