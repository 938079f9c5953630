// The float32 loop for any processor, which gives the same codes as the AVX2 one.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "opsmith/pointwise/math.h"
#include "opsmith/pointwise/single.h"

namespace opsmith::pointwise {

struct OneLane : Exact<float> {
  // Adding this leaves no bits after the point. Unlike rint, compilers vectorise it.
  OPSMITH_ELEMENT static float nearest(float x) { return (x + 0x1.8p23f) - 0x1.8p23f; }

  OPSMITH_ELEMENT static float power_of_two(float n) {
    return std::bit_cast<float>((static_cast<int32_t>(n) + 127) << 23);
  }

  OPSMITH_ELEMENT static float exponent(float x) {
    return static_cast<float>((std::bit_cast<int32_t>(x) >> 23) - 127);
  }
};

// The code for a float64 value already divided by the scale.
template <class Code>
OPSMITH_ELEMENT Code nearest_exactly(double scaled, double zero_point) {
  constexpr double kLowest = std::numeric_limits<Code>::min();
  constexpr double kHighest = std::numeric_limits<Code>::max();
  const double steps = std::clamp(scaled == scaled ? scaled : 0.0, kLowest - zero_point,
                                  kHighest - zero_point);
  // Adding this rounds to a whole number, ties to even, without a call to rint.
  return static_cast<Code>((steps + 0x1.8p52) - 0x1.8p52 + zero_point);
}

template <class Formula, class Code>
void run_portable(const Run<Code>& given) {
  // Local copies: a store through a byte pointer could otherwise change any of them.
  const Run<Code> run = given;
  const Code* inputs[Formula::kTensors];
  float scales[Formula::kTensors], scalars[Formula::kScalars + 1];
  int32_t zero_points[Formula::kTensors];
  std::copy_n(run.inputs, Formula::kTensors, inputs);
  std::copy_n(run.scales, Formula::kTensors, scales);
  std::copy_n(run.zero_points, Formula::kTensors, zero_points);
  std::copy_n(run.scalars, Formula::kScalars, scalars);

#ifdef _OPENMP
#pragma omp simd
#endif
  for (int64_t i = 0; i < run.count; ++i) {
    float values[Formula::kTensors];
    for (int t = 0; t < Formula::kTensors; ++t) {
      values[t] = static_cast<float>(inputs[t][i] - zero_points[t]) * scales[t];
    }
    const float real = Formula::template apply<Single<OneLane>>(values, scalars);
    const auto steps =
        static_cast<int32_t>(OneLane::nearest(real * run.out_inverse_scale));
    run.out[i] = static_cast<Code>(std::clamp<int32_t>(
        steps + run.out_zero_point, std::numeric_limits<Code>::min(),
        std::numeric_limits<Code>::max()));
  }
}

}  // namespace opsmith::pointwise
