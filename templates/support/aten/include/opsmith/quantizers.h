// What `quantizer:` can say, and the checks on it. For generated code.
#pragma once

#include <ATen/core/QuantizerBase.h>

#include <variant>

#include "opsmith/codes.h"

namespace opsmith {

struct SetByKernel {};

struct PerChannel {
  const at::Tensor& scales;
  const at::Tensor& zero_points;
  int64_t axis;
};

struct Like {
  const at::Tensor& tensor;
};

using Quantization = std::variant<SetByKernel, PerTensor, PerChannel, Like>;

// `who` starts each error message. SetByKernel gives the unknown quantizer.
at::QuantizerPtr make_quantizer(const char* who, const Quantization& quantization,
                                at::ScalarType dtype, c10::SymIntArrayRef sizes);

bool has_unknown_quantizer(const at::Tensor& tensor);

// Those of the argument `name`, checked. Refuses a tensor that is not quantized so.
PerTensor per_tensor_parameters(const char* who, const char* name,
                                const at::Tensor& tensor);

// The integer dtype of a quantized one.
at::ScalarType code_dtype(at::ScalarType dtype);

// The same memory as a quantized tensor. torch cannot allocate one with given strides,
// so every quantized output is made this way.
at::Tensor quantized_view(const at::Tensor& codes, at::QuantizerPtr quantizer);

}  // namespace opsmith
