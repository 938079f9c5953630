// float16 and bfloat16, held in a uint16_t, to and from float.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/element.h"

namespace qops::kernels {

// std::bit_cast, which device code cannot call.
template <class To, class From>
OPSMITH_ELEMENT To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

OPSMITH_ELEMENT inline float widen_half(uint16_t half) {
  const uint32_t sign = uint32_t{half} >> 15 << 31;
  const uint32_t magnitude = half & 0x7fff;
  // Moves the exponent's bias from 15 to 127, and the exponent of NaN on to all ones.
  const uint32_t normal =
      (magnitude << 13) + (112 << 23) + (magnitude >= 0x7c00 ? 112 << 23 : 0);
  const uint32_t subnormal =
      same_bits<uint32_t>(static_cast<int32_t>(magnitude) * 0x1p-24f);
  const uint32_t is_subnormal = -uint32_t{magnitude < 0x400};
  return same_bits<float>(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

OPSMITH_ELEMENT inline float widen_bfloat(uint16_t bfloat) {
  return same_bits<float>(uint32_t{bfloat} << 16);
}

// Rounds ties to even. What is too great, or NaN, becomes an infinity.
OPSMITH_ELEMENT inline uint16_t nearest_half(float value) {
  const uint32_t sign = same_bits<uint32_t>(value) >> 31 << 15;
  const float magnitude = std::fabs(value);
  if (!(magnitude < 65520.0f)) {
    return sign | 0x7c00;
  }
  if (magnitude < 0x1p-14f) {
    return sign | static_cast<uint32_t>(std::rint(magnitude * 0x1p24f));
  }
  // A carry out of the fraction rightly raises the exponent.
  const uint32_t bits = same_bits<uint32_t>(magnitude) - (112 << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

}  // namespace qops::kernels
