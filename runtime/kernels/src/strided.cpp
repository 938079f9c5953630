#include "opsmith/strided.h"

namespace opsmith {

Walk::Walk(Geometry input, Geometry output) {
  size_t order[kMaxRank];
  size_t count = 0;
  for (size_t d = output.sizes.size(); d-- > 0;) {
    if (output.sizes[d] > 1) {
      order[count++] = d;
    }
  }
  const auto stride = [&](size_t d) { return output.strides[d]; };
  if (!std::ranges::is_sorted(order, order + count, {}, stride)) {
    std::ranges::sort(order, order + count, {}, stride);
  }

  const size_t missing = output.sizes.size() - input.sizes.size();
  for (const size_t d : std::span(order, count)) {
    const bool is_broadcast = d < missing || input.sizes[d - missing] == 1;
    const Step step{output.sizes[d], is_broadcast ? 0 : input.strides[d - missing]};
    if (rank > 0 && step.stride == steps[rank - 1].size * steps[rank - 1].stride) {
      steps[rank - 1].size *= step.size;
    } else {
      steps[rank++] = step;
    }
  }
  if (rank == 0) {
    steps[rank++] = {1, 1};
  }
}

}  // namespace opsmith
