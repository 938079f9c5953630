#include "kernels/gemm/packed_weight.h"

#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <string>

#include "kernels/gemm/blocking.h"

namespace qops::kernels {
namespace {

constexpr std::array<char, 4> kMagic{'Q', 'O', 'P', 'W'};

enum Flag : uint8_t { kBias = 1, kPerChannel = 2, kZeroPoints = 4 };

struct Header {
  std::array<char, 4> magic;
  uint16_t version;
  WeightType type;
  uint8_t flags;
  int64_t channels;
  int64_t depth;
  std::array<char, 40> reserved;
};

static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

int64_t bytes_per_weight(WeightType type) { return type == WeightType::kInt8 ? 1 : 2; }

std::string describe(WeightShape shape) {
  return std::to_string(shape.channels) + " x " + std::to_string(shape.depth) +
         (shape.type == WeightType::kInt8 ? " int8" : " fp16");
}

Header read_header(const std::byte* packed, WeightShape shape) {
  Header header{};
  if (shape.channels >= 0 && shape.depth >= 0) {
    std::memcpy(&header, packed, sizeof(header));
  }
  if (header.magic != kMagic) {
    throw std::invalid_argument("is not a packed weight");
  }
  if (header.version != kPackedVersion) {
    throw std::invalid_argument(
        "is packed in format version " + std::to_string(header.version) +
        ", but this release reads version " + std::to_string(kPackedVersion));
  }
  const WeightShape stated{header.type, header.channels, header.depth};
  if (stated != shape) {
    throw std::invalid_argument("was cut short or reshaped: its header describes a " +
                                describe(stated) + " weight, but its shape a " +
                                describe(shape) + " one");
  }
  if (header.flags & ~(kBias | kPerChannel | kZeroPoints) ||
      (shape.type == WeightType::kInt8 &&
       shape.depth > max_int8_depth(header.flags & kZeroPoints))) {
    throw std::invalid_argument("has a damaged header");
  }
  return header;
}

}  // namespace

PackedLayout::PackedLayout(WeightShape shape) {
  const int64_t item_bytes = bytes_per_weight(shape.type);
  const int64_t channels = round_up(shape.channels, kPanelWidth);
  padded_depth =
      round_up(shape.depth, shape.type == WeightType::kInt8 ? kDepthGroup : 1);
  panel_bytes = kPanelWidth * padded_depth * item_bytes;
  panels = sizeof(Header);
  biases = panels + channels / kPanelWidth * panel_bytes;
  scales = biases + channels * sizeof(float);
  sums = scales + channels * sizeof(float);
  zero_points = sums + channels * sizeof(int32_t);
  total_bytes =
      (shape.channels + kExtraRows) * (shape.depth * item_bytes + kExtraRowBytes);
}

void write_header(WeightShape shape, WeightTraits traits, std::byte* packed) {
  const uint8_t flags = traits.has_bias * kBias | traits.is_per_channel * kPerChannel |
                        traits.has_zero_points * kZeroPoints;
  const Header header{kMagic,         kPackedVersion, shape.type, flags,
                      shape.channels, shape.depth,    {}};
  std::memcpy(packed, &header, sizeof(header));
}

PackedWeight open_packed(const std::byte* packed, WeightType type, int64_t rows,
                         int64_t row_bytes) {
  const WeightShape shape{type, rows - kExtraRows,
                          (row_bytes - kExtraRowBytes) / bytes_per_weight(type)};
  const uint8_t flags = read_header(packed, shape).flags;
  const PackedLayout layout(shape);

  PackedWeight weight{};
  static_cast<WeightShape&>(weight) = shape;
  weight.has_bias = flags & kBias;
  weight.is_per_channel = flags & kPerChannel;
  weight.has_zero_points = flags & kZeroPoints;
  weight.padded_depth = layout.padded_depth;
  weight.panel_bytes = layout.panel_bytes;
  weight.panels = packed + layout.panels;
  weight.biases = reinterpret_cast<const float*>(packed + layout.biases);
  if (type == WeightType::kInt8) {
    weight.scales = reinterpret_cast<const float*>(packed + layout.scales);
    weight.sums = reinterpret_cast<const int32_t*>(packed + layout.sums);
    weight.zero_points = reinterpret_cast<const int8_t*>(packed + layout.zero_points);
  }
  return weight;
}

}  // namespace qops::kernels
