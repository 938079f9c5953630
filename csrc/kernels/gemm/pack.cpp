#include "kernels/gemm/pack.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels {
namespace {

// Calls `copy(position in the rows, position in the panels, count)`, in weights, for
// every group.
template <int64_t kGroup, class Copy>
void for_each_group(WeightShape shape, Copy copy) {
  const int64_t panel_size = PackedLayout(shape).padded_depth * kPanelWidth;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    const int64_t row = channel * shape.depth;
    const int64_t lane =
        channel / kPanelWidth * panel_size + channel % kPanelWidth * kGroup;
    int64_t k = 0;
    for (; k + kGroup <= shape.depth; k += kGroup) {
      copy(row + k, lane + k * kPanelWidth, kGroup);
    }
    if (k < shape.depth) {
      copy(row + k, lane + k * kPanelWidth, shape.depth - k);
    }
  }
}

template <int64_t kGroup, class Item>
void pack(WeightShape shape, WeightTraits traits, const Item* rows, Biases biases,
          std::byte* packed) {
  const PackedLayout layout(shape);
  std::memset(packed, 0, layout.total_bytes);
  write_header(shape, traits, packed);
  std::byte* panels = packed + layout.panels;
  for_each_group<kGroup>(shape, [&](int64_t from, int64_t to, int64_t count) {
    std::memcpy(panels + to * sizeof(Item), rows + from, count * sizeof(Item));
  });
  if (biases) {
    std::ranges::copy(*biases, reinterpret_cast<float*>(packed + layout.biases));
  }
}

template <int64_t kGroup, class Item>
void unpack(const PackedWeight& weight, Item* rows) {
  for_each_group<kGroup>(weight, [&](int64_t to, int64_t from, int64_t count) {
    std::memcpy(rows + to, weight.panels + from * sizeof(Item), count * sizeof(Item));
  });
}

}  // namespace

float quantize_channel(const float* values, int64_t depth, int8_t* codes) {
  const StageTable& stages = active_gemm_tables().stages;
  const Range range = stages.range(values, depth);
  const float largest = std::max(range.highest, -range.lowest);
  if (!std::isfinite(largest)) {
    return std::numeric_limits<float>::quiet_NaN();
  }
  const float scale =
      largest == 0 ? 1 : std::max(largest / 127, std::numeric_limits<float>::min());
  // Unsigned codes around 128 differ from signed ones only in the top bit.
  auto* bytes = reinterpret_cast<uint8_t*>(codes);
  stages.quantize(values, depth, {1.0f / scale, 128, 255}, bytes);
  std::transform(bytes, bytes + depth, bytes, [](uint8_t code) { return code ^ 128; });
  return scale;
}

void pack_int8(const Int8Weight& weight, Biases biases, std::byte* packed) {
  const auto [channels, depth, codes, scales, zero_points, is_per_channel] = weight;
  const bool has_zero_points = std::any_of(zero_points, zero_points + channels,
                                           [](int8_t point) { return point != 0; });
  if (const int64_t limit = max_int8_depth(has_zero_points); depth > limit) {
    throw std::invalid_argument("has " + std::to_string(depth) +
                                " input features, but a sum of more than " +
                                std::to_string(limit) + " could overflow int32");
  }
  const WeightShape shape{WeightType::kInt8, channels, depth};
  const WeightTraits traits{biases.has_value(), is_per_channel, has_zero_points};
  pack<kDepthGroup>(shape, traits, codes, biases, packed);

  const PackedLayout layout(shape);
  std::copy_n(scales, channels, reinterpret_cast<float*>(packed + layout.scales));
  std::copy_n(zero_points, channels,
              reinterpret_cast<int8_t*>(packed + layout.zero_points));
  auto* sums = reinterpret_cast<int32_t*>(packed + layout.sums);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int8_t* row = codes + channel * depth;
    sums[channel] = std::accumulate(row, row + depth, 0) - depth * zero_points[channel];
  }
}

void pack_fp16(const uint16_t* halves, int64_t channels, int64_t depth, Biases biases,
               std::byte* packed) {
  pack<1>({WeightType::kFp16, channels, depth}, {biases.has_value(), false, false},
          halves, biases, packed);
}

void unpack_int8(const PackedWeight& weight, int8_t* codes) {
  unpack<kDepthGroup>(weight, codes);
}

void dequantize_channel(const PackedWeight& weight, int64_t channel, float* values) {
  const int8_t* lane = reinterpret_cast<const int8_t*>(weight.panels) +
                       channel / kPanelWidth * weight.panel_bytes +
                       channel % kPanelWidth * kDepthGroup;
  const float scale = weight.scales[channel];
  const int zero_point = weight.zero_points[channel];
  for (int64_t k = 0; k < weight.depth; ++k) {
    const int64_t within = k % kDepthGroup;
    values[k] = (lane[(k - within) * kPanelWidth + within] - zero_point) * scale;
  }
}

void unpack_fp16(const PackedWeight& weight, uint16_t* halves) {
  unpack<1>(weight, halves);
}

}  // namespace qops::kernels
