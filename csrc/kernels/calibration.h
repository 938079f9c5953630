// Chooses a scale and a zero point for the values that a tensor holds.
#pragma once

#include <cmath>
#include <vector>

#include "kernels/affine.h"
#include "kernels/channel_layout.h"
#include "kernels/gemm/gemm_tables.h"
#include "kernels/threads.h"

namespace qops::kernels {

struct CodeRange {
  int64_t lowest;
  int64_t highest;
};

// The scale is a normal float32. `range` is finite.
OPSMITH_ELEMENT inline ExactAffine choose_parameters(Range range, CodeRange codes,
                                                     bool is_symmetric) {
  const double lowest = range.lowest, highest = range.highest;
  const int64_t middle = (codes.lowest + codes.highest + 1) / 2;
  const double exact = is_symmetric
                           ? std::fmax(-lowest, highest) / (codes.highest - middle)
                           : (highest - lowest) / (codes.highest - codes.lowest);
  const float nearest = exact == 0 ? 1 : static_cast<float>(std::fmax(exact, 0x1p-126));
  // A scale that was rounded down would clip up to 256 of an int32's codes.
  const bool clips = nearest < exact && codes.highest - codes.lowest > 255;
  const double scale = clips ? nextafterf(nearest, INFINITY) : nearest;
  if (is_symmetric) {
    return {scale, middle};
  }
  const auto zero_point =
      codes.lowest - static_cast<int64_t>(std::rint(lowest / scale));
  return {scale, zero_point < codes.highest ? zero_point : codes.highest};
}

// Of each channel.
std::vector<Range> find_ranges(const float* values, ChannelLayout layout,
                               const Threads& threads);

}  // namespace qops::kernels
