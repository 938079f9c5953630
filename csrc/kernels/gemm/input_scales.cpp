#include "kernels/gemm/input_scales.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace qops::kernels {
namespace {

constexpr double kLeastScale = 1.0 / 8;

// A few weights of this many times the root mean square amplify an input that is huge
// already. More of them, or a smaller scale, would cost the other inputs precision.
constexpr double kSpikeHeight = 20;
constexpr int64_t kMostSpikes = 2;
constexpr float kSpikeScale = 1.0f / 4;

double median(std::vector<double> values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

std::vector<float> choose_input_scales(const float* weight, int64_t channels,
                                       int64_t depth) {
  std::vector<float> scales(depth, 1), peaks(depth);
  std::vector<double> energies(depth);
  for (const float* row = weight; row < weight + channels * depth; row += depth) {
    for (int64_t k = 0; k < depth; ++k) {
      energies[k] += static_cast<double>(row[k]) * row[k];
      peaks[k] = std::max(peaks[k], std::abs(row[k]));
    }
  }
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  if (total == 0 || !std::isfinite(total)) {
    return scales;
  }

  // Training leaves small weights on a large input.
  const double usual = median(energies);
  for (int64_t k = 0; k < depth; ++k) {
    if (energies[k] < usual) {
      scales[k] = std::max(energies[k] / usual, kLeastScale);
    }
  }

  const double least_spike = kSpikeHeight * std::sqrt(total / channels / depth);
  for (int64_t spikes = 0; spikes < kMostSpikes; ++spikes) {
    const auto highest = std::ranges::max_element(peaks);
    if (*highest > least_spike) {
      scales[highest - peaks.begin()] = kSpikeScale;
      *highest = 0;
    }
  }
  return scales;
}

}  // namespace qops::kernels
