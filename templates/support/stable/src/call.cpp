#include "opsmith/call.h"

#include <algorithm>
#include <cctype>

namespace opsmith {
namespace {

bool is_accelerator(Device device) {
  return !device.is_cpu() && device.type() != DeviceType::Meta;
}

}  // namespace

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

void Call::check_same_device() const {
  for (const auto& [name, tensor] : tensors_) {
    const auto& [first_name, first] = tensors_.front();
    OPSMITH_CHECK(tensor->device() == first->device(), op_,
                  ": expected all tensors to be on the same device, but ", first_name,
                  " is on ", device_name(first->device()), " and ", name, " is on ",
                  device_name(tensor->device()));
  }
}

void Call::guard_device(std::optional<Device> device) {
  for (const auto& [name, tensor] : tensors_) {
    if (!device && is_accelerator(tensor->device())) {
      device = tensor->device();
    }
  }
  if (device && is_accelerator(*device) && device->has_index()) {
    guard_.emplace(device->index());
  }
}

}  // namespace opsmith
