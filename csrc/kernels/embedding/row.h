// One row of a quantized embedding table, which is laid out as torch's:
//
//   8 bits:  | a code in each byte                     | f32 scale | f32 bias |
//   4 bits:  | two in each byte, the even column's low | f16 scale | f16 bias |
//
// A row may start at any byte. Every vector kernel decodes to exactly these values.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/half.h"

namespace qops::kernels {

struct RowScaling {
  float scale;
  float bias;

  OPSMITH_ELEMENT float real(int code) const { return code * scale + bias; }
};

template <int kBits>
struct Row {
  static_assert(kBits == 8 || kBits == 4);
  static constexpr int64_t kScalingBytes = kBits == 8 ? 8 : 4;

  OPSMITH_ELEMENT static constexpr int64_t code_bytes(int64_t width) {
    return kBits == 8 ? width : (width + 1) / 2;
  }

  OPSMITH_ELEMENT static constexpr int64_t bytes(int64_t width) {
    return code_bytes(width) + kScalingBytes;
  }

  OPSMITH_ELEMENT static RowScaling scaling(const uint8_t* row, int64_t width) {
    if constexpr (kBits == 8) {
      RowScaling found;
      memcpy(&found, row + code_bytes(width), kScalingBytes);
      return found;
    } else {
      uint16_t halves[2];
      memcpy(halves, row + code_bytes(width), kScalingBytes);
      return {widen_half(halves[0]), widen_half(halves[1])};
    }
  }

  OPSMITH_ELEMENT static int code(const uint8_t* row, int64_t column) {
    return kBits == 8 ? row[column] : row[column / 2] >> (column % 2 * 4) & 15;
  }

  // False if a value is not finite, or the format cannot hold the row's range.
  OPSMITH_ELEMENT static bool pack(const float* values, int64_t width, uint8_t* row) {
    // Integers, unlike floats, have a minimum that a compiler may vectorise.
    int32_t low = width > 0 ? ordered(same_bits<int32_t>(values[0])) : 0, high = low;
    for (int64_t column = 0; column < width; ++column) {
      const int32_t key = ordered(same_bits<int32_t>(values[column]));
      low = key < low ? key : low;
      high = key > high ? key : high;
    }
    // A NaN is now at one of the ends, and so spoils the scale or the bias.
    const auto lowest = same_bits<float>(ordered(low));
    const auto highest = same_bits<float>(ordered(high));
    return kBits == 8 ? pack_bytes(values, width, lowest, highest, row)
                      : pack_nibbles(values, width, lowest, highest, row);
  }

 private:
  // Turns the bits of a float into an integer that sorts as it does, and back.
  OPSMITH_ELEMENT static int32_t ordered(int32_t bits) {
    return bits ^ (bits >> 31 & INT32_MAX);
  }

  // rint, exact for magnitudes below 2^22, in a form that vectorises on any processor.
  OPSMITH_ELEMENT static int nearest(float value) {
    return static_cast<int>(value + 0x1.8p23f - 0x1.8p23f);
  }

  OPSMITH_ELEMENT static bool pack_bytes(const float* values, int64_t width,
                                         float lowest, float highest, uint8_t* row) {
    const float range = highest - lowest;
    if (!std::isfinite(range)) {
      return false;
    }
    const float inverse = 255.0f / (range + 1e-8f);
    for (int64_t column = 0; column < width; ++column) {
      row[column] = nearest((values[column] - lowest) * inverse);
    }
    const RowScaling to{range / 255.0f, lowest};
    memcpy(row + code_bytes(width), &to, kScalingBytes);
    return true;
  }

  OPSMITH_ELEMENT static bool pack_nibbles(const float* values, int64_t width,
                                           float lowest, float highest, uint8_t* row) {
    uint16_t halves[2] = {0, nearest_half(lowest)};
    const float bias = widen_half(halves[1]);
    halves[0] = nearest_half((highest - bias) / 15.0f);
    if (widen_half(halves[0]) == 0) {
      halves[0] = nearest_half(1.0f);
    }
    const float scale = widen_half(halves[0]);
    if (!std::isfinite(bias) || !std::isfinite(scale)) {
      return false;
    }
    const float inverse = 1.0f / scale;
    const auto encode = [=](float value) {
      const int steps = nearest((value - bias) * inverse);
      return steps < 0 ? 0 : steps > 15 ? 15 : steps;
    };
    for (int64_t byte = 0; byte < width / 2; ++byte) {
      row[byte] = encode(values[2 * byte]) | encode(values[2 * byte + 1]) << 4;
    }
    if (width % 2 != 0) {
      row[width / 2] = encode(values[width - 1]);
    }
    memcpy(row + code_bytes(width), halves, kScalingBytes);
    return true;
  }
};

}  // namespace qops::kernels
