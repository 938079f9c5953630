#include <algorithm>
#include <cctype>

#include "opsmith/types.h"

namespace opsmith {

std::string dtype_name(ScalarType dtype) {
  constexpr std::pair<ScalarType, const char*> kUnlikeTheirConstants[] = {
      {ScalarType::Byte, "uint8"},
      {ScalarType::Char, "int8"},
      {ScalarType::Short, "int16"},
      {ScalarType::Int, "int32"},
      {ScalarType::Long, "int64"},
      {ScalarType::Half, "float16"},
      {ScalarType::Float, "float32"},
      {ScalarType::Double, "float64"},
      {ScalarType::ComplexHalf, "complex32"},
      {ScalarType::ComplexFloat, "complex64"},
      {ScalarType::ComplexDouble, "complex128"}};
  std::string name = toString(dtype);
  std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c); });
  for (const auto& [known, spelt] : kUnlikeTheirConstants) {
    name = known == dtype ? spelt : name;
  }
  return "torch." + name;
}

std::string device_name(Device device) {
  constexpr std::pair<DeviceType, const char*> kNames[] = {{DeviceType::CPU, "cpu"},
                                                           {DeviceType::CUDA, "cuda"},
                                                           {DeviceType::Meta, "meta"},
                                                           {DeviceType::XPU, "xpu"},
                                                           {DeviceType::MPS, "mps"}};
  const char* name = "privateuseone";
  for (const auto& [type, spelt] : kNames) {
    name = type == device.type() ? spelt : name;
  }
  return device.has_index() ? str(name, ":", device.index()) : name;
}

}  // namespace opsmith
