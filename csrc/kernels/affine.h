// The map between codes and real numbers, one element at a time. Every vector
// kernel gives exactly these results.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/element.h"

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

  OPSMITH_ELEMENT Affine narrowed() const {
    return {static_cast<float>(scale), static_cast<int32_t>(zero_point)};
  }
};

// What is precise enough to make a code: float32 holds only 24 bits of an int32.
template <class Code>
using AffineFor = std::conditional_t<sizeof(Code) == 1, Affine, ExactAffine>;
template <class Code>
using RealFor = decltype(AffineFor<Code>::scale);

template <class Code>
OPSMITH_ELEMENT AffineFor<Code> affine_for(ExactAffine exact) {
  if constexpr (sizeof(Code) == 1) {
    return exact.narrowed();
  } else {
    return exact;
  }
}

template <class Code>
constexpr int32_t kLowestCode = std::numeric_limits<Code>::min();
template <class Code>
constexpr int32_t kHighestCode = std::numeric_limits<Code>::max();

template <class Code>
OPSMITH_ELEMENT float dequantize_one(Code code, Affine from) {
  const auto centred = static_cast<RealFor<Code>>(int64_t{code} - from.zero_point);
  return static_cast<float>(centred * from.scale);
}

// Per channel, the scale is not narrowed first, as in torch.
template <class Code>
OPSMITH_ELEMENT float dequantize_one(Code code, ExactAffine from) {
  return static_cast<float>(static_cast<double>(code - from.zero_point) * from.scale);
}

// The code for a value already divided by the scale: rounds ties to even,
// saturates, and takes NaN to the zero point.
template <class Code>
OPSMITH_ELEMENT Code nearest_code(double scaled, int32_t zero_point) {
  constexpr double kLowest = kLowestCode<Code>, kHighest = kHighestCode<Code>;
  const double code = (std::isnan(scaled) ? 0.0 : std::rint(scaled)) + zero_point;
  return static_cast<Code>(code < kLowest    ? kLowest
                           : code > kHighest ? kHighest
                                             : code);
}

}  // namespace qops::kernels
