// The parts of rules that ATen would otherwise provide.
#include <torch/csrc/stable/ops.h>

#include <cmath>

#include "opsmith/rule.h"

namespace opsmith::rule {

// torch turns every standard exception into a RuntimeError.
void Failure::raise_for(const char* op) const {
  throw std::runtime_error(str(op, ": ", message));
}

Int floor(const Float& value) { return to_int(std::floor(value)); }
Int ceil(const Float& value) { return to_int(std::ceil(value)); }

Bool is_contiguous(const Tensor& t, MemoryFormat memory_format) {
  if (memory_format == MemoryFormat::Contiguous ||
      memory_format == MemoryFormat::Preserve) {
    return t.is_contiguous();
  }
  return t.dim() == (memory_format == MemoryFormat::ChannelsLast ? 4 : 5) &&
         has_strides(t, dense_strides(t.sizes(), memory_format));
}

Bool is_floating_point(ScalarType dtype) {
  return dtype_name(dtype).find("float") != Str::npos;
}

Int itemsize(ScalarType dtype) {
  using torch::stable::detail::from, torch::stable::detail::to;
  return static_cast<Int>(aoti_torch_dtype_element_size(to<int32_t>(from(dtype))));
}

ScalarType default_dtype() { return torch::stable::empty({0}).scalar_type(); }

List<Int> broadcast(const List<Int>& a, const List<Int>& b) {
  const List<Int>& shorter = a.size() < b.size() ? a : b;
  List<Int> sizes = a.size() < b.size() ? b : a;
  auto size = sizes.end() - len(shorter);
  for (const Int other : shorter) {
    check(*size == other || *size == 1 || other == 1, [&] {
      return str("the shapes ", text(a), " and ", text(b), " cannot be broadcast");
    });
    *size = *size == 1 ? other : *size;
    ++size;
  }
  return sizes;
}

Str text(Device value) { return device_name(value); }

}  // namespace opsmith::rule
