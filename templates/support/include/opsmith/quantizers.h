// What `quantizer:` can say, and the checks on it. For generated code.
#pragma once

#include <ATen/core/QuantizerBase.h>

#include <variant>

#include "opsmith/types.h"

namespace opsmith {

struct SetByKernel {};

struct PerTensor {
  double scale;
  int64_t zero_point;
};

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

// Refuses a scale or zero point that codes of `dtype` cannot have. `owner` is the
// argument that they belong to, or "" for an output.
void check_parameters(const char* who, std::string_view owner, PerTensor parameters,
                      at::ScalarType dtype);

// Whether a plain tensor of this dtype holds the codes of some quantized dtype.
bool holds_codes(at::ScalarType dtype);

bool has_unknown_quantizer(const at::Tensor& tensor);

// The integer dtype of a quantized one.
at::ScalarType code_dtype(at::ScalarType dtype);

// The same memory as a quantized tensor. torch cannot allocate one with given strides,
// so every quantized output is made this way.
at::Tensor quantized_view(const at::Tensor& codes, at::QuantizerPtr quantizer);

}  // namespace opsmith
