#include "kernels/rnn/schedule.h"

namespace qops::kernels {

Schedule Schedule::padded(int64_t length, int64_t batch, bool batch_first) {
  Schedule schedule{batch, length * batch, batch_first ? length : 1, {}};
  for (int64_t step = 0; step < length && batch > 0; ++step) {
    schedule.steps.push_back({batch_first ? step : step * batch, batch});
  }
  return schedule;
}

Schedule Schedule::packed(std::span<const int64_t> batch_sizes) {
  Schedule schedule{batch_sizes.empty() ? 0 : batch_sizes.front(), 0, 1, {}};
  for (const int64_t sequences : batch_sizes) {
    schedule.steps.push_back({schedule.rows, sequences});
    schedule.rows += sequences;
  }
  return schedule;
}

}  // namespace qops::kernels
