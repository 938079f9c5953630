// The types that schemas map to. Light enough for every kernel to include.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "opsmith/visibility.h"

#define OPSMITH_CHECK TORCH_CHECK

namespace opsmith {

// Each ABI has these names, so code that uses them compiles for both.
using at::Device, at::Layout, at::MemoryFormat, at::ScalarType, at::Tensor;
using c10::ArrayRef, c10::SmallVector, c10::str;

// What a meta function says about one output.
struct TensorSpec {
  c10::SymDimVector sizes;
  at::ScalarType dtype = at::kFloat;
  at::Device device = at::kCPU;
  at::MemoryFormat memory_format = at::MemoryFormat::Contiguous;
  // Given, they replace the memory format.
  std::optional<c10::SymDimVector> strides = std::nullopt;
};

// An output with the dtype and device of `like`.
inline TensorSpec new_empty(
    const at::Tensor& like, c10::SymIntArrayRef sizes,
    at::MemoryFormat memory_format = at::MemoryFormat::Contiguous) {
  return {c10::SymDimVector(sizes), like.scalar_type(), like.device(), memory_format};
}

// The names that Python has for these, such as "torch.uint8" and "cuda:0".
std::string dtype_name(at::ScalarType dtype);
inline std::string device_name(at::Device device) { return device.str(); }

}  // namespace opsmith
