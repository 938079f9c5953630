#include "opsmith/call.h"

#include "opsmith/quantizers.h"

namespace opsmith {

std::string dtype_name(at::ScalarType dtype) {
  return c10::str("torch.", c10::getDtypeNames(dtype).first);
}

void Call::check_same_device() const {
  for (const NamedTensor& tensor : tensors_) {
    const NamedTensor& first = tensors_.front();
    TORCH_CHECK(tensor.impl->device() == first.impl->device(), op_,
                ": expected all tensors to be on the same device, but ", first.name,
                " is on ", first.impl->device(), " and ", tensor.name, " is on ",
                tensor.impl->device());
  }
}

void Call::guard_device(std::optional<at::Device> device) {
  for (size_t i = 0; !device && i < tensors_.size(); ++i) {
    if (!tensors_[i].impl->is_cpu()) {
      device = tensors_[i].impl->device();
    }
  }
  if (device && !device->is_cpu()) {
    guard_.reset_device(*device);
  }
}

void Call::check_quantizer_set(const at::Tensor& output) const {
  TORCH_CHECK(!has_unknown_quantizer(output), op_,
              ": the kernel did not set the quantizer of its ",
              dtype_name(output.scalar_type()),
              " output. Add `quantizer:` to the operator's entry, or call "
              "opsmith::set_per_tensor_quantizer or opsmith::copy_quantizer from "
              "\"opsmith/quantization.h\" in the kernel");
}

}  // namespace opsmith
