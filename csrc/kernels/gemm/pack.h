// Moves row-major weights into the packed form and back. `packed` has
// PackedLayout::total_bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/gemm/packed_weight.h"

namespace qops::kernels {

using Biases = std::optional<std::span<const float>>;

// A scale and a zero point for each channel, alike unless `is_per_channel`.
struct Int8Weight {
  int64_t channels;
  int64_t depth;
  const int8_t* codes;
  const float* scales;
  const int8_t* zero_points;
  bool is_per_channel;
};

// Symmetric codes within +-127 for one channel. Returns their scale, or NaN if a value
// is not finite.
float quantize_channel(const float* values, int64_t depth, int8_t* codes);

// Throws std::invalid_argument, with words that follow the argument's name, if the
// weight is so deep that a sum could overflow.
void pack_int8(const Int8Weight& weight, Biases biases, std::byte* packed);

void pack_fp16(const uint16_t* halves, int64_t channels, int64_t depth, Biases biases,
               std::byte* packed);

void unpack_int8(const PackedWeight& weight, int8_t* codes);

// The values that one channel of an int8 weight stands for.
void dequantize_channel(const PackedWeight& weight, int64_t channel, float* values);

void unpack_fp16(const PackedWeight& weight, uint16_t* halves);

}  // namespace qops::kernels
