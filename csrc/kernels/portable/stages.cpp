#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/affine.h"
#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels::portable {
namespace {

Range range(const float* values, int64_t count) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  Range found{0, 0};
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(values[i])) {
      return {kNan, kNan};
    }
    found = {std::min(found.lowest, values[i]), std::max(found.highest, values[i])};
  }
  return found;
}

void quantize(const float* values, int64_t count, Quantization to, uint8_t* codes) {
  for (int64_t i = 0; i < count; ++i) {
    const int32_t steps = std::rint(values[i] * to.inverse_scale);
    codes[i] = std::clamp(steps + to.zero_point, 0, to.highest_code);
  }
}

// Calls `visit(row, column of the strip, channel of the weight, exact sum)`.
template <class Visit>
void for_each_sum(const Strip& strip, Visit visit) {
  for (int64_t row = 0; row < strip.row_count; ++row) {
    const uint32_t zero_point = strip.rows[row].zero_point;
    const uint32_t row_sum = strip.rows[row].sum;
    for (int64_t column = 0; column < strip.channel_count; ++column) {
      const int64_t channel = strip.first_channel + column;
      const int32_t exact = strip.sums[row * kStripWidth + column] -
                            zero_point * strip.weight.sums[channel] -
                            row_sum * strip.weight.zero_points[channel];
      visit(row, column, channel, static_cast<float>(exact));
    }
  }
}

void dequantize(const Strip& strip, float* out, int64_t out_stride) {
  for_each_sum(strip, [&](int64_t row, int64_t column, int64_t channel, float exact) {
    out[row * out_stride + column] =
        exact * strip.weight.scales[channel] * strip.rows[row].scale +
        strip.weight.biases[channel];
  });
}

void requantize(const Strip& strip, const Requantization& to, uint8_t* out,
                int64_t out_stride) {
  for_each_sum(strip, [&](int64_t row, int64_t column, int64_t channel, float exact) {
    const float scale = to.input_scale * strip.weight.scales[channel];
    const float scaled =
        (exact + strip.weight.biases[channel] / scale) * (scale / to.scale);
    const int32_t code = nearest_code<uint8_t>(scaled, to.zero_point);
    out[row * out_stride + column] = std::max(code, to.lowest_code) ^ to.flip;
  });
}

}  // namespace

constinit const StageTable kStages{range, quantize, dequantize, requantize};

}  // namespace qops::kernels::portable
