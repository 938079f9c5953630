#include <algorithm>

#include "kernels/gemm/gemm_tables.h"
#include "kernels/half.h"

namespace qops::kernels::portable {
namespace {

// Unlike any vector kernel's, so that tests reach other edges of the driver.
constexpr int64_t kTileRows = 3;

void multiply_int8(const Product<int32_t>& product) {
  constexpr int64_t kGroupBytes = kPanelWidth * kDepthGroup;
  for (int64_t panel = 0; panel < product.panel_count; ++panel) {
    const auto* weights =
        reinterpret_cast<const int8_t*>(product.panels + panel * product.panel_bytes);
    for (int64_t row = 0; row < product.row_count; ++row) {
      const auto* codes =
          reinterpret_cast<const uint8_t*>(product.rows + row * product.row_bytes);
      // One sum for each byte of a group lets a compiler vectorise the loop.
      int32_t partial[kGroupBytes] = {};
      for (int64_t k = 0; k < product.depth; k += kDepthGroup) {
        int16_t repeated[kGroupBytes];
        for (int64_t i = 0; i < kGroupBytes; i += kDepthGroup) {
          std::copy_n(codes + k, kDepthGroup, repeated + i);
        }
        for (int64_t i = 0; i < kGroupBytes; ++i) {
          partial[i] +=
              static_cast<int16_t>(repeated[i] * weights[k * kPanelWidth + i]);
        }
      }
      int32_t* sums = product.sums + row * kStripWidth + panel * kPanelWidth;
      for (int64_t c = 0; c < kPanelWidth; ++c) {
        const int32_t* group = partial + c * kDepthGroup;
        sums[c] = group[0] + group[1] + group[2] + group[3];
      }
    }
  }
}

void multiply_fp16(const Product<float>& product) {
  for (int64_t panel = 0; panel < product.panel_count; ++panel) {
    const auto* halves =
        reinterpret_cast<const uint16_t*>(product.panels + panel * product.panel_bytes);
    float sums[kTileRows][kPanelWidth] = {};
    for (int64_t k = 0; k < product.depth; ++k, halves += kPanelWidth) {
      float weights[kPanelWidth];
      std::transform(halves, halves + kPanelWidth, weights, widen_half);
      for (int64_t row = 0; row < product.row_count; ++row) {
        const float value =
            reinterpret_cast<const float*>(product.rows + row * product.row_bytes)[k];
        for (int64_t c = 0; c < kPanelWidth; ++c) {
          sums[row][c] += value * weights[c];
        }
      }
    }
    for (int64_t row = 0; row < product.row_count; ++row) {
      std::copy_n(sums[row], kPanelWidth,
                  product.sums + row * kStripWidth + panel * kPanelWidth);
    }
  }
}

constexpr Int8Microkernel kInt8{{kTileRows, multiply_int8}};

}  // namespace

constinit const MultiplyTable kMultiply{kInt8, kInt8, {kTileRows, multiply_fp16}};

}  // namespace qops::kernels::portable
