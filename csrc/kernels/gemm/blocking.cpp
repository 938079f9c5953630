#include "kernels/gemm/blocking.h"

namespace qops::kernels {
namespace {

// Together, half of a 512 KiB L2 cache.
constexpr int64_t kBlockBytes = 128 << 10;
constexpr int64_t kStripBytes = 128 << 10;

constexpr int64_t kCommonTileRows = 12;
constexpr int64_t kMostBlockRows = 22 * kCommonTileRows;

// A few microseconds of work, which is what waking a thread costs.
constexpr double kLeastProductsPerTask = 256 << 10;

// With fewer, a task would spend its time fetching the weight, unless that stays in
// its cache.
constexpr int64_t kLeastRowsPerTask = 96;
constexpr int64_t kLeastRowsIfCached = 8;
constexpr int64_t kMostCachedWeights = 256 << 10;

}  // namespace

int64_t Partition::most_tasks(int64_t rows, const WeightShape& weight,
                              int64_t threads) {
  const double products = static_cast<double>(rows) * weight.channels * weight.depth;
  return std::clamp<double>(products / kLeastProductsPerTask, 1, threads);
}

// Tasks that share rows each quantize them again, so rows are divided first.
Partition::Partition(int64_t rows, const WeightShape& weight, int64_t threads)
    : rows_(rows), channels_(weight.channels) {
  const int64_t tasks = most_tasks(rows, weight, threads);
  const int64_t panels = std::max<int64_t>(ceil_div(channels_, kPanelWidth), 1);
  const bool is_cached = weight.channels * weight.depth <= kMostCachedWeights;
  row_parts_ = std::clamp<int64_t>(
      rows / (is_cached ? kLeastRowsIfCached : kLeastRowsPerTask), 1, tasks);
  while (tasks % row_parts_ != 0) {
    --row_parts_;
  }
  channel_parts_ = std::min(tasks / row_parts_, panels);
  row_parts_ = tasks / channel_parts_;
}

Span Partition::rows(int64_t task) const {
  return share(rows_, 4, task / channel_parts_, row_parts_);
}

Span Partition::channels(int64_t task) const {
  return share(channels_, kPanelWidth, task % channel_parts_, channel_parts_);
}

int64_t block_rows(int64_t row_bytes) {
  const int64_t rows = kBlockBytes / std::max<int64_t>(row_bytes, 1);
  return std::clamp(rows - rows % kCommonTileRows, 2 * kCommonTileRows, kMostBlockRows);
}

int64_t strip_channels(int64_t panel_bytes, int64_t tile_panels, bool is_one_tile) {
  if (is_one_tile) {
    return kStripWidth;  // no panel is read twice, so none needs to stay in the cache
  }
  const int64_t panels =
      round_up(kStripBytes / std::max<int64_t>(panel_bytes, 1), tile_panels);
  return std::clamp(panels * kPanelWidth, kPanelWidth, kStripWidth);
}

}  // namespace qops::kernels
