#include "ops/embedding_arguments.h"

#include <algorithm>

namespace qops {
namespace {

std::vector<int64_t> to_vector(const at::Tensor& integers, int64_t spare = 0) {
  const at::Tensor dense = integers.cpu().contiguous();
  std::vector<int64_t> values;
  values.reserve(dense.numel() + spare);
  const auto append = [&](const auto* first) {
    values.assign(first, first + dense.numel());
  };
  dense.scalar_type() == at::kInt ? append(dense.const_data_ptr<int32_t>())
                                  : append(dense.const_data_ptr<int64_t>());
  return values;
}

}  // namespace

kernels::BagMode bag_mode(std::string_view mode) {
  using kernels::BagMode;
  return mode == "sum"    ? BagMode::kSum
         : mode == "mean" ? BagMode::kMean
                          : BagMode::kMax;
}

std::vector<int64_t> bag_bounds(const at::Tensor& indices,
                                const std::optional<at::Tensor>& offsets,
                                bool include_last_offset) {
  if (!offsets) {
    std::vector<int64_t> bounds(indices.size(0) + 1);
    for (int64_t bag = 0, size = indices.size(1); bag < std::ssize(bounds); ++bag) {
      bounds[bag] = bag * size;
    }
    return bounds;
  }
  constexpr char kOp[] = "qops::embedding_bag";
  std::vector<int64_t> bounds = to_vector(*offsets, /*spare=*/1);
  if (bounds.empty()) {
    return {0};
  }
  TORCH_CHECK(bounds[0] == 0, kOp, ": offsets[0] must be 0, but is ", bounds[0]);
  const auto drop = std::is_sorted_until(bounds.begin(), bounds.end());
  TORCH_CHECK(drop == bounds.end(), kOp,
              ": offsets must not go backwards, but offsets[", drop - bounds.begin(),
              "] is ", *drop, " after ", *(drop - 1));
  TORCH_CHECK(bounds.back() <= indices.numel(), kOp, ": offsets[", bounds.size() - 1,
              "] is ", bounds.back(), ", but there are only ", indices.numel(),
              " indices");
  if (!include_last_offset) {
    bounds.push_back(indices.numel());
  }
  return bounds;
}

int64_t padding_index(std::optional<int64_t> padding_idx, int64_t rows) {
  return !padding_idx ? -1 : *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

void refuse_indices(const char* op, const at::Tensor& indices, int64_t rows) {
  const std::vector<int64_t> values = to_vector(indices);
  const auto bad = std::ranges::find_if(
      values, [&](int64_t index) { return index < 0 || index >= rows; });
  TORCH_CHECK(bad != values.end(), op, ": indices changed during the call");
  TORCH_CHECK_INDEX(false, op, ": index ", *bad, ", at position ", bad - values.begin(),
                    " of indices, is out of range for a table of ", rows, " rows");
}

void refuse_row(const char* op, const at::Tensor& weight, int64_t row) {
  const at::Tensor values = weight.flatten(0, -2)[row];
  TORCH_CHECK(false, op, ": row ", row, " of weight runs from ",
              values.min().item<double>(), " to ", values.max().item<double>(),
              ", which a packed row's scale and bias cannot hold");
}

}  // namespace qops
