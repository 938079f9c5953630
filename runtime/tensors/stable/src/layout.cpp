#include "opsmith/layout.h"

#include <algorithm>
#include <utility>

namespace opsmith {
namespace {

std::vector<size_t> innermost_first(size_t rank, MemoryFormat format) {
  std::vector<size_t> order;
  for (size_t d = rank; d-- > 0;) {
    order.push_back(d);
  }
  if (format != MemoryFormat::Contiguous && rank > 2) {
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  }
  return order;
}

}  // namespace

std::vector<int64_t> dense_strides(ArrayRef<int64_t> sizes, MemoryFormat format) {
  std::vector<int64_t> strides(sizes.size());
  int64_t step = 1;
  for (const size_t d : innermost_first(sizes.size(), format)) {
    strides[d] = step;
    OPSMITH_CHECK(!__builtin_mul_overflow(step, std::max<int64_t>(sizes[d], 1), &step),
                  "a tensor cannot have more than 2^63 elements");
  }
  return strides;
}

bool has_strides(const Tensor& tensor, ArrayRef<int64_t> strides) {
  const ArrayRef<int64_t> sizes = tensor.sizes(), own = tensor.strides();
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] > 1 && own[d] != strides[d]) {
      return tensor.numel() == 0;
    }
  }
  return true;
}

bool is_dense(const Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) > 1) {
      steps.emplace_back(tensor.stride(d), tensor.size(d));
    }
  }
  std::ranges::sort(steps);
  int64_t covered = 1;
  return std::ranges::all_of(steps, [&](const auto& step) {
    return step.first == std::exchange(covered, covered * step.second);
  });
}

MemoryFormat nearest_memory_format(const Tensor& tensor) {
  const ArrayRef<int64_t> sizes = tensor.sizes(), strides = tensor.strides();
  const size_t rank = sizes.size();
  if ((rank != 4 && rank != 5) || strides[1] == 0 || tensor.numel() == 0) {
    return MemoryFormat::Contiguous;
  }
  const auto format =
      rank == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  int64_t covered = 0;
  for (const size_t d : innermost_first(rank, format)) {
    // A batch of single elements fits both formats, and counts as contiguous.
    if (strides[d] < covered || (d == 0 && covered == strides[1])) {
      return MemoryFormat::Contiguous;
    }
    covered = strides[d] * sizes[d];
  }
  return format;
}

}  // namespace opsmith
