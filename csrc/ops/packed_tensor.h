// From a tensor to the packed weight that it holds.
#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include "kernels/gemm/packed_weight.h"

namespace qops {

// Keeps alive the memory that the view points into.
struct PackedTensor : kernels::PackedWeight {
  at::Tensor bytes;
};

// Raises an error that names `op` and the argument unless `packed` is a whole packed
// weight.
PackedTensor open_packed(const at::Tensor& packed, const char* op,
                         std::string_view name);

// The same for an operator that takes only the format that `packer` makes.
PackedTensor open_packed_as(const kernels::WeightFormat& format, const char* packer,
                            const at::Tensor& packed_weight, const char* op);

}  // namespace qops
