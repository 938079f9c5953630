// The types that schemas map to, under the stable ABI.
#pragma once

#ifndef TORCH_TARGET_VERSION
#error "Define TORCH_TARGET_VERSION for every source, as sources.json lists it"
#endif

#include <torch/csrc/stable/tensor.h>

#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "opsmith/visibility.h"

#define OPSMITH_CHECK(condition, ...)                        \
  do {                                                       \
    if (!(condition)) {                                      \
      throw std::runtime_error(::opsmith::str(__VA_ARGS__)); \
    }                                                        \
  } while (false)

namespace opsmith {

using torch::headeronly::Layout, torch::headeronly::MemoryFormat;
using torch::headeronly::ScalarType;
using torch::stable::Device, torch::stable::DeviceType, torch::stable::Tensor;

template <class T>
using ArrayRef = torch::headeronly::HeaderOnlyArrayRef<T>;

template <class T, unsigned>
using SmallVector = std::vector<T>;

template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// What a meta function says about one output.
struct TensorSpec {
  std::vector<int64_t> sizes;
  ScalarType dtype = ScalarType::Float;
  Device device{DeviceType::CPU};
  MemoryFormat memory_format = MemoryFormat::Contiguous;
  // Given, they replace the memory format.
  std::optional<std::vector<int64_t>> strides = std::nullopt;
};

// An output with the dtype and device of `like`.
inline TensorSpec new_empty(const Tensor& like, ArrayRef<int64_t> sizes,
                            MemoryFormat memory_format = MemoryFormat::Contiguous) {
  return {sizes.vec(), like.scalar_type(), like.device(), memory_format};
}

// The names that Python has for these, such as "torch.uint8" and "cuda:0".
std::string dtype_name(ScalarType dtype);
std::string device_name(Device device);

}  // namespace opsmith
