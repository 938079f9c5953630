// The checks on what the arguments of embedding operators hold, which no shape rule can
// see. They take tensors on any device.
#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>
#include <vector>

#include "kernels/embedding/embedding.h"

namespace qops {

// Keeps alive the memory that it points into.
struct Table : kernels::PackedRows {
  Table(const at::Tensor& weight, int64_t bits, const at::Tensor& out)
      // A table can be huge, so rows with gaps between them are read where they are.
      : memory(weight.dim() == 2 && weight.stride(1) == 1
                   ? weight
                   : weight.contiguous().flatten(0, -2)) {
    static_cast<PackedRows&>(*this) = {
        static_cast<const uint8_t*>(memory.const_data_ptr()), memory.size(0),
        memory.stride(0), out.size(-1), static_cast<int>(bits)};
  }

  at::Tensor memory;
};

kernels::BagMode bag_mode(std::string_view mode);

// Where each bag starts among the flattened indices, and where the last one ends.
std::vector<int64_t> bag_bounds(const at::Tensor& indices,
                                const std::optional<at::Tensor>& offsets,
                                bool include_last_offset);

// From 0 to `rows`, or -1 for none.
int64_t padding_index(std::optional<int64_t> padding_idx, int64_t rows);

// For a kernel that has met an index outside the table, or a row that it cannot pack.
[[noreturn]] void refuse_indices(const char* op, const at::Tensor& indices,
                                 int64_t rows);
[[noreturn]] void refuse_row(const char* op, const at::Tensor& weight, int64_t row);

}  // namespace qops
