// Quantizes and dequantizes dense memory that has parameters for each channel.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/channel_layout.h"
#include "kernels/elementwise.h"

namespace qops::kernels {

// The parameters as the kernels take them. Where a channel's runs are too short for a
// call each, they are repeated to give one for every element.
template <class Scale>
class ChannelParameters {
 public:
  // No call of `for_each` covers more than `longest` elements.
  template <class ScaleOf>
  ChannelParameters(std::span<const ExactAffine> channels, ChannelLayout layout,
                    int64_t longest, const ScaleOf& scale_of)
      : channels_(channels), layout_(layout) {
    if (layout.run >= kLongRun || layout.size() == 0) {
      return;
    }
    const int64_t period = layout.period();
    const int64_t size = std::min(layout.size(), period + longest);
    scales_.resize(size);
    zero_points_.resize(size);
    for (int64_t channel = 0, i = 0; channel < layout.channels; ++channel) {
      const Scale scale = scale_of(channels[channel]);
      for (const int64_t end = i + layout.run; i < end; ++i) {
        scales_[i] = scale;
        zero_points_[i] = channels[channel].zero_point;
      }
    }
    for (int64_t done = period; done < size; done *= 2) {
      const int64_t count = std::min(done, size - done);
      std::copy_n(scales_.data(), count, scales_.data() + done);
      std::copy_n(zero_points_.data(), count, zero_points_.data() + done);
    }
  }

  // Covers `count` elements from `first` on, with one call of `each(scales,
  // zero_points)` or with calls of `run(done, length, channel's parameters)`.
  template <class Each, class Run>
  void for_each(int64_t first, int64_t count, const Each& each, const Run& run) const {
    if (!scales_.empty()) {
      const int64_t phase = first % layout_.period();
      return each(scales_.data() + phase, zero_points_.data() + phase);
    }
    int64_t channel = layout_.channel_of(first);
    int64_t left = layout_.run - first % layout_.run;
    for (int64_t done = 0; done < count; done += left, left = layout_.run) {
      run(done, std::min(left, count - done), channels_[channel]);
      channel = channel + 1 < layout_.channels ? channel + 1 : 0;
    }
  }

 private:
  static constexpr int64_t kLongRun = 64;

  std::span<const ExactAffine> channels_;
  ChannelLayout layout_;
  std::vector<Scale> scales_;
  std::vector<int32_t> zero_points_;
};

template <class Code>
class ChannelQuantizer {
 public:
  ChannelQuantizer(std::span<const ExactAffine> channels, ChannelLayout layout,
                   int64_t longest)
      : parameters_(channels, layout, longest,
                    [](ExactAffine to) { return 1 / affine_for<Code>(to).scale; }) {}

  // `values` and `out` point at the element numbered `first`.
  void operator()(int64_t first, const float* values, Code* out, int64_t count) const {
    parameters_.for_each(
        first, count,
        [&](const RealFor<Code>* inverses, const int32_t* zero_points) {
          kernels_.quantize_each(values, inverses, zero_points, out, count);
        },
        [&](int64_t done, int64_t length, ExactAffine to) {
          kernels_.quantize(values + done, affine_for<Code>(to), out + done, length);
        });
  }

 private:
  const ElementwiseKernels<Code>& kernels_ = elementwise<Code>();
  ChannelParameters<RealFor<Code>> parameters_;
};

template <class Code>
class ChannelDequantizer {
 public:
  ChannelDequantizer(std::span<const ExactAffine> channels, ChannelLayout layout,
                     int64_t longest)
      : parameters_(channels, layout, longest,
                    [](ExactAffine from) { return from.scale; }) {}

  void operator()(int64_t first, const Code* codes, float* out, int64_t count) const {
    parameters_.for_each(
        first, count,
        [&](const double* scales, const int32_t* zero_points) {
          kernels_.dequantize_each(codes, scales, zero_points, out, count);
        },
        [&](int64_t done, int64_t length, ExactAffine from) {
          // A byte times a float32 is exact in float64, so then it rounds only once
          // either way.
          if (sizeof(Code) == 1 && from.narrowed().scale == from.scale) {
            kernels_.dequantize(codes + done, from.narrowed(), out + done, length);
          } else {
            kernels_.dequantize_exactly(codes + done, from, out + done, length);
          }
        });
  }

 private:
  const ElementwiseKernels<Code>& kernels_ = elementwise<Code>();
  ChannelParameters<double> parameters_;
};

}  // namespace qops::kernels
