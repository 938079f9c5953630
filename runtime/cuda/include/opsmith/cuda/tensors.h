// Describes tensors to a .cu file.
#pragma once

#include "opsmith/codes.h"
#include "opsmith/cuda/operands.h"
#include "opsmith/cuda_stream.h"
#include "opsmith/elementwise.h"

namespace opsmith::cuda {

inline Queue queue_of(const Tensor& tensor) {
#ifdef OPSMITH_CUDA_ON_HOST
  if (tensor.is_cpu()) {
    return {nullptr, /*is_host=*/true};
  }
#endif
  return {current_cuda_stream(tensor)};
}

inline Output output_of(const Tensor& out) {
  OPSMITH_CHECK(out.numel() == 0 || Walk(geometry(out), geometry(out)).is_contiguous(),
                "the output of a CUDA loop must have neither gaps nor overlaps");
  return {queue_of(out), out.mutable_data_ptr(), out.numel()};
}

// `tensor` broadcasts to `out`.
inline Input input_of(const Tensor& tensor, const Tensor& out) {
  if (out.numel() == 0) {
    return {};
  }
  return {tensor.const_data_ptr(), Strides(geometry(tensor), geometry(out))};
}

inline CodeType code_type(const Tensor& codes) {
  const ScalarType dtype = codes.scalar_type();
  OPSMITH_CHECK(holds_codes(dtype), dtype_name(dtype),
                " does not hold quantized codes");
  return dtype == ScalarType::Byte   ? CodeType::kUInt8
         : dtype == ScalarType::Char ? CodeType::kInt8
                                     : CodeType::kInt32;
}

}  // namespace opsmith::cuda
