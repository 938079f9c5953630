// From the dtype of a tensor of codes to its C++ type.
#pragma once

#include <ATen/core/Tensor.h>

namespace qops {

// Calls `function.operator()<Code>()`. Wrappers let no other dtype through.
template <class Function>
void with_code_type(const at::Tensor& codes, const Function& function) {
  switch (codes.scalar_type()) {
    case at::kByte:
      return function.template operator()<uint8_t>();
    case at::kChar:
      return function.template operator()<int8_t>();
    case at::kInt:
      return function.template operator()<int32_t>();
    default:
      TORCH_CHECK(false, codes.scalar_type(), " does not hold quantized codes");
  }
}

}  // namespace qops
