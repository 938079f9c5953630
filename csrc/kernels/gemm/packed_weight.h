// The packed form of a weight of N output channels by K inputs. It is the same for
// every instruction set, and saved programs hold it: any change needs a new version.
//
//   header       64 bytes
//   panels       N16 / 16 panels of 16 channels      N16: N rounded up to 16
//   biases       float32[N16]
//   scales       float32[N16]                        int8 only
//   sums         int32[N16], of code - zero point    int8 only
//   zero points  int8[N16]                           int8 only
//   zeros        to the end
//
// An int8 panel holds K, rounded up to 4, in groups of 4: what a dot-product
// instruction sums into one 32-bit lane. An fp16 panel has groups of 1.
//
//              channel 0     channel 1          channel 15
//            +-------------+-------------+     +-------------+
//   64 bytes | k0 k1 k2 k3 | k0 k1 k2 k3 | ... | k0 k1 k2 k3 |
//   64 bytes | k4 k5 k6 k7 | k4 k5 k6 k7 | ... | k4 k5 k6 k7 |
//            :             :             :     :             :
//
// Numbers are little-endian, and padding is zero. The whole lies in a matrix that is
// 19 rows taller and 16 bytes wider than the weight, so that its shape alone gives N
// and K to a shape rule.
#pragma once

#include <cstddef>
#include <cstdint>

namespace qops::kernels {

constexpr uint16_t kPackedVersion = 1;
constexpr int64_t kPanelWidth = 16;
constexpr int64_t kDepthGroup = 4;
constexpr int64_t kExtraRows = 19;      // 15 to fill a panel, 4 for the header
constexpr int64_t kExtraRowBytes = 16;  // 3 to fill a group, 13 of parameters

enum class WeightType : uint8_t { kInt8 = 1, kFp16 = 2 };

struct WeightShape {
  WeightType type;
  int64_t channels;  // N
  int64_t depth;     // K

  bool operator==(const WeightShape&) const = default;
};

struct WeightTraits {
  bool has_bias;
  bool is_per_channel;
  bool has_zero_points;  // whether any is not zero
};

// Where each part starts, in bytes.
struct PackedLayout {
  explicit PackedLayout(WeightShape shape);

  int64_t padded_depth;
  int64_t panel_bytes;
  int64_t panels;
  int64_t biases;
  int64_t scales;
  int64_t sums;
  int64_t zero_points;
  int64_t total_bytes;
};

// A checked view of packed bytes. The parts that its type lacks are null.
struct PackedWeight : WeightShape, WeightTraits {
  int64_t padded_depth;
  int64_t panel_bytes;
  const std::byte* panels;
  const float* biases;
  const float* scales;
  const int32_t* sums;
  const int8_t* zero_points;
};

// The greatest depth at which no sum of products can leave int32.
constexpr int64_t max_int8_depth(bool has_zero_points) {
  return INT32_MAX / (255 * (has_zero_points ? 255 : 128));
}

void write_header(WeightShape shape, WeightTraits traits, std::byte* packed);

// `packed` is a matrix of `rows` by `row_bytes`, aligned to 4 bytes. Throws
// std::invalid_argument, with words that follow the argument's name, unless it is a
// whole packed weight of this type and version.
PackedWeight open_packed(const std::byte* packed, WeightType type, int64_t rows,
                         int64_t row_bytes);

}  // namespace qops::kernels
