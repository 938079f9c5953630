// The CUDA kernels of a formula, in the same arithmetic as the CPU's. For .cu files.
#pragma once

#include "opsmith/cuda/packs.h"
#include "opsmith/pointwise/cuda_job.h"
#include "opsmith/pointwise/portable.h"

namespace opsmith::pointwise {

// `Math` is Single for 8-bit codes, or Exact<double>.
template <class Formula, class Code, class Math>
class Evaluate {
 public:
  using Real = typename Math::Real;
  static constexpr bool kIsSingle = std::is_same_v<Real, float>;
  // In float64 it is the arithmetic that takes the time, not the memory.
  using Result = cuda::Pack<Code, kIsSingle ? cuda::kLanes<Code> : 1>;

  explicit Evaluate(const CudaJob& job)
      : out_inverse_scale_(static_cast<Real>(1 / job.scale)),
        out_zero_point_(static_cast<int32_t>(job.zero_point)) {
    for (int t = 0; t < Formula::kTensors; ++t) {
      inputs_[t] = job.inputs[t].codes;
      scales_[t] = static_cast<Real>(job.inputs[t].scale);
      zero_points_[t] = static_cast<Real>(job.inputs[t].zero_point);
    }
    std::copy_n(job.scalars, Formula::kScalars, scalars_);
  }

  OPSMITH_ELEMENT Result operator()(cuda::Share share) const {
    Result codes[Formula::kTensors], result;
    OPSMITH_UNROLL()
    for (int t = 0; t < Formula::kTensors; ++t) {
      codes[t] = cuda::read<Code, Result::kSize>(inputs_[t], share);
    }
    OPSMITH_UNROLL()
    for (int i = 0; i < Result::kSize; ++i) {
      Real values[Formula::kTensors];
      for (int t = 0; t < Formula::kTensors; ++t) {
        values[t] = (codes[t].items[i] - zero_points_[t]) * scales_[t];
      }
      const Real scaled =
          Formula::template apply<Math>(values, scalars_) * out_inverse_scale_;
      if constexpr (kIsSingle) {
        result.items[i] = cuda::nearest_byte<Code>(scaled, out_zero_point_);
      } else {
        result.items[i] = nearest_exactly<Code>(scaled, out_zero_point_);
      }
    }
    return result;
  }

 private:
  cuda::Input inputs_[Formula::kTensors];
  Real scales_[Formula::kTensors];
  Real zero_points_[Formula::kTensors];
  Real scalars_[Formula::kScalars + 1] = {};
  Real out_inverse_scale_;
  int32_t out_zero_point_;
};

template <class Formula>
void evaluate_on_cuda(const CudaJob& job) {
  cuda::with_code_type(job.type, [&]<class Code>(Code) {
    if constexpr (sizeof(Code) == 1 && Formula::kTensors > 1) {
      if (job.is_single) {
        return cuda::fill(job.out, Evaluate<Formula, Code, Single<OneLane>>(job));
      }
    }
    // One 8-bit input has become a table.
    if constexpr (sizeof(Code) > 1 || Formula::kTensors > 1) {
      cuda::fill(job.out, Evaluate<Formula, Code, Exact<double>>(job));
    }
  });
}

}  // namespace opsmith::pointwise
