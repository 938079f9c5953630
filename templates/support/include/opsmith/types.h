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

#if defined(__GNUC__)
// A hidden function must be defined in the library that calls it, so a missing kernel
// fails the link instead of the import.
#define OPSMITH_HANDWRITTEN __attribute__((visibility("hidden")))
#define OPSMITH_API __attribute__((visibility("default")))
#else
#define OPSMITH_HANDWRITTEN
#define OPSMITH_API
#endif

namespace opsmith {

// What a meta function says about one output.
struct TensorSpec {
  c10::SymDimVector sizes;
  at::ScalarType dtype = at::kFloat;
  at::Device device = at::kCPU;
  at::MemoryFormat memory_format = at::MemoryFormat::Contiguous;
  // Given, they replace the memory format.
  std::optional<c10::SymDimVector> strides = std::nullopt;
};

using TensorSpecs = c10::SmallVector<TensorSpec, c10::kDimVectorStaticSize>;

// An output with the dtype and device of `like`.
inline TensorSpec new_empty(
    const at::Tensor& like, c10::SymIntArrayRef sizes,
    at::MemoryFormat memory_format = at::MemoryFormat::Contiguous) {
  return {c10::SymDimVector(sizes), like.scalar_type(), like.device(), memory_format};
}

// The name that Python has for a dtype, such as "torch.uint8".
std::string dtype_name(at::ScalarType dtype);

}  // namespace opsmith
