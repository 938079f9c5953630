#include "kernels/calibration.h"

#include <algorithm>

namespace qops::kernels {
namespace {

// std::min and std::max keep their first argument when either is NaN.
Range joined(Range a, Range b) {
  return std::isnan(b.lowest)
             ? b
             : Range{std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
}

void scan_runs(const float* values, ChannelLayout layout, Span span, Range* ranges) {
  const auto range = active_gemm_tables().stages.range;
  for (int64_t next = span.first, end = next + span.count; next < end;) {
    const int64_t length = std::min(layout.run - next % layout.run, end - next);
    Range& found = ranges[layout.channel_of(next)];
    found = joined(found, range(values + next, length));
    next += length;
  }
}

// For short runs, the vectors go across the channels. `span` has whole periods.
void scan_periods(const float* values, ChannelLayout layout, Span span, Range* ranges) {
  const int64_t period = layout.period();
  std::vector<float> lowest(period), highest(period), poison(period);
  for (int64_t first = span.first; first < span.first + span.count; first += period) {
    for (int64_t i = 0; i < period; ++i) {
      const float value = values[first + i];
      lowest[i] = value < lowest[i] ? value : lowest[i];
      highest[i] = value > highest[i] ? value : highest[i];
      poison[i] += value * 0;  // NaN from the first value that is not finite on
    }
  }
  for (int64_t i = 0; i < period; ++i) {
    Range& found = ranges[i / layout.run];
    found = joined(found, {lowest[i] + poison[i], highest[i] + poison[i]});
  }
}

}  // namespace

std::vector<Range> find_ranges(const float* values, ChannelLayout layout,
                               const Threads& threads) {
  const int64_t channels = layout.channels, parts = threads.worth_using(layout.size());
  std::vector<Range> ranges(parts * channels, Range{0, 0});
  if (layout.size() == 0) {
    return ranges;
  }
  const bool is_across = layout.run < 16 && layout.repeats > 1;
  threads.for_each(parts, [&](int64_t part) {
    const Span span =
        share(layout.size(), is_across ? layout.period() : 1, part, parts);
    (is_across ? scan_periods : scan_runs)(values, layout, span,
                                           ranges.data() + part * channels);
  });
  for (int64_t i = channels; i < parts * channels; ++i) {
    ranges[i % channels] = joined(ranges[i % channels], ranges[i]);
  }
  ranges.resize(channels);
  return ranges;
}

}  // namespace qops::kernels
