// What ATen would tell of a tensor's layout, and the stable ABI does not.
#pragma once

#include "opsmith/types.h"

namespace opsmith {

std::vector<int64_t> dense_strides(ArrayRef<int64_t> sizes, MemoryFormat format);

// Strides of dimensions that have one element do not count.
bool has_strides(const Tensor& tensor, ArrayRef<int64_t> strides);

// Whether it has neither gaps nor overlaps.
bool is_dense(const Tensor& tensor);

MemoryFormat nearest_memory_format(const Tensor& tensor);

}  // namespace opsmith
