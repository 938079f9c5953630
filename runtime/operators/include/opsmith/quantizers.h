// What needs torch's private headers for quantized tensors. A library that has no
// quantized operator gets versions of these that do without.
#pragma once

#include <variant>

#include "opsmith/codes.h"

namespace opsmith {

struct SetByKernel {};

struct PerChannel {
  const Tensor& scales;
  const Tensor& zero_points;
  int64_t axis;
};

struct Like {
  const Tensor& tensor;
};

// What `quantizer:` can say.
using Quantization = std::variant<SetByKernel, PerTensor, PerChannel, Like>;

// The same memory as a plain integer tensor. A tensor that is not quantized is
// returned as it is.
Tensor integer_view(const Tensor& tensor);

// The same memory as a tensor of the quantized `dtype`. torch cannot allocate one with
// given strides, so every quantized output is made this way. `who` starts each error.
Tensor quantized_view(const char* who, const Tensor& codes, ScalarType dtype,
                      const Quantization& quantization);

// The integer dtype of a quantized one.
ScalarType code_dtype(const char* who, ScalarType dtype);

bool has_unknown_quantizer(const Tensor& tensor);

// Those of the argument `name`, checked. Refuses a tensor that is not quantized so.
PerTensor per_tensor_parameters(const char* who, const char* name,
                                const Tensor& tensor);

// Once `codes`, its integer view, holds `value`: gives a quantized `destination` that
// one's shape and the value's quantizer.
void take_quantizer(const Tensor& destination, const Tensor& codes,
                    const Tensor& value);

}  // namespace opsmith
