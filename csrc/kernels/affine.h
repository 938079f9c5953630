// The map between codes and real numbers, one element at a time. Every vector
// kernel gives exactly these results.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace qops::kernels {

// real = (code - zero_point) * scale
struct Affine {
  float scale;
  int32_t zero_point;
};

// The same as a schema gives it, once a wrapper has checked its range.
struct ExactAffine {
  double scale;
  int64_t zero_point;

  Affine narrowed() const {
    return {static_cast<float>(scale), static_cast<int32_t>(zero_point)};
  }
};

template <class Code>
float dequantize_one(Code code, Affine from) {
  return static_cast<float>(int64_t{code} - from.zero_point) * from.scale;
}

// The code for a value already divided by the scale: rounds ties to even,
// saturates, and takes NaN to the zero point.
template <class Code>
Code nearest_code(double scaled, int32_t zero_point) {
  constexpr double kLowest = std::numeric_limits<Code>::min();
  constexpr double kHighest = std::numeric_limits<Code>::max();
  const double code = (std::isnan(scaled) ? 0.0 : std::rint(scaled)) + zero_point;
  return static_cast<Code>(std::clamp(code, kLowest, kHighest));
}

}  // namespace qops::kernels
