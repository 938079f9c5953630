#include <cfloat>

#include "cuda/kernels/parameters.h"
#include "opsmith/cuda/launch.h"

namespace qops::cuda {
namespace {

using opsmith::cuda::Queue, opsmith::cuda::require;

struct Check {
  OPSMITH_ELEMENT void operator()(int64_t i) const {
    const auto scale = static_cast<float>(scales[i]);
    require(scale > 0 && scale <= FLT_MAX && 1 / scale <= FLT_MAX, "qops",
            "each scale must be positive and within the range of float32");
    require(codes.lowest <= zero_points[i] && zero_points[i] <= codes.highest, "qops",
            "each zero_point must be within the range of the codes");
  }

  const double* scales;
  const int64_t* zero_points;
  kernels::CodeRange codes;
};

struct Choose {
  OPSMITH_ELEMENT void operator()(int64_t i) const {
    const float lowest = extremes.lowest[i], highest = extremes.highest[i];
    require(lowest >= -FLT_MAX && highest <= FLT_MAX, "qops::choose_qparams",
            "self must be finite");
    const kernels::ExactAffine chosen = kernels::choose_parameters(
        {fminf(lowest, 0), fmaxf(highest, 0)}, codes, is_symmetric);
    scales[i] = chosen.scale;
    zero_points[i] = chosen.zero_point;
  }

  Extremes extremes;
  kernels::CodeRange codes;
  bool is_symmetric;
  double* scales;
  int64_t* zero_points;
};

}  // namespace

void check_parameters(Queue queue, const double* scales, const int64_t* zero_points,
                      int64_t count, kernels::CodeRange codes) {
  launch(queue, count, Check{scales, zero_points, codes});
}

void choose_parameters(Queue queue, Extremes extremes, kernels::CodeRange codes,
                       bool is_symmetric, double* scales, int64_t* zero_points) {
  launch(queue, extremes.channels,
         Choose{extremes, codes, is_symmetric, scales, zero_points});
}

}  // namespace qops::cuda
