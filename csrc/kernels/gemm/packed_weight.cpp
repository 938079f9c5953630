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
  uint8_t format;
  uint8_t flags;
  int64_t channels;
  int64_t depth;
  std::array<char, 40> reserved;
};

static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

std::string describe(int64_t channels, int64_t depth, int64_t item_bytes) {
  return std::to_string(channels) + " x " + std::to_string(depth) + " weight of " +
         std::to_string(8 * item_bytes) + " bits";
}

Header read_header(const std::byte* packed, int64_t channels, int64_t depth,
                   int64_t item_bytes) {
  Header header{};
  if (channels >= 0 && depth >= 0) {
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
  const WeightFormat* format = format_with_id(header.format);
  if (!format) {
    throw std::invalid_argument("has a damaged header, or a later release's format");
  }
  if (header.channels != channels || header.depth != depth ||
      format->item_bytes != item_bytes) {
    throw std::invalid_argument(
        "was cut short or reshaped: its header describes a " +
        describe(header.channels, header.depth, format->item_bytes) +
        ", but its shape a " + describe(channels, depth, item_bytes));
  }
  const int known = kBias | kPerChannel | (format->is_rotated ? 0 : kZeroPoints);
  if (header.flags & ~known ||
      (format->has_scales && depth > max_int8_depth(header.flags & kZeroPoints))) {
    throw std::invalid_argument("has a damaged header");
  }
  return header;
}

}  // namespace

PackedLayout::PackedLayout(WeightShape shape) {
  const int64_t item_bytes = shape.format->item_bytes;
  const int64_t channels = round_up(shape.channels, kPanelWidth);
  padded_depth = round_up(shape.depth, shape.format->depth_group);
  panel_bytes = kPanelWidth * padded_depth * item_bytes;
  panels = sizeof(Header);
  biases = panels + channels / kPanelWidth * panel_bytes;
  scales = biases + channels * sizeof(float);
  sums = scales + channels * sizeof(float);
  zero_points = sums + channels * sizeof(int32_t);
  input_scales = zero_points + channels;
  total_bytes =
      (shape.channels + kExtraRows) * (shape.depth * item_bytes + kExtraRowBytes);
}

void write_header(WeightShape shape, WeightTraits traits, std::byte* packed) {
  const uint8_t flags = traits.has_bias * kBias | traits.is_per_channel * kPerChannel |
                        traits.has_zero_points * kZeroPoints;
  const Header header{
      kMagic, kPackedVersion, shape.format->id, flags, shape.channels, shape.depth, {}};
  std::memcpy(packed, &header, sizeof(header));
}

PackedWeight open_packed(const std::byte* packed, int64_t rows, int64_t columns,
                         int64_t item_bytes) {
  const Header header = read_header(packed, rows - kExtraRows,
                                    columns - kExtraRowBytes / item_bytes, item_bytes);
  const WeightShape shape{format_with_id(header.format), header.channels, header.depth};
  const uint8_t flags = header.flags;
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
  if (shape.format->has_scales) {
    weight.scales = reinterpret_cast<const float*>(packed + layout.scales);
    weight.sums = reinterpret_cast<const int32_t*>(packed + layout.sums);
    weight.zero_points = reinterpret_cast<const int8_t*>(packed + layout.zero_points);
  }
  if (shape.format->is_rotated) {
    weight.input_scales = reinterpret_cast<const float*>(packed + layout.input_scales);
  }
  return weight;
}

}  // namespace qops::kernels
