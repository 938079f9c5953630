// For a library whose YAML has no quantized operator.
#include "opsmith/quantizers.h"

#include <stdexcept>

namespace opsmith {
namespace {

[[noreturn]] void refuse(const char* who) {
  throw std::runtime_error(
      str(who, ": quantized tensors need `quantized`, `quantizer` or a Quantized key ",
          "in the library's YAML"));
}

}  // namespace

Tensor integer_view(const Tensor& tensor) { return tensor; }

Tensor quantized_view(const char* who, const Tensor&, ScalarType, const Quantization&) {
  refuse(who);
}

ScalarType code_dtype(const char* who, ScalarType) { refuse(who); }

bool has_unknown_quantizer(const Tensor&) { return false; }

PerTensor per_tensor_parameters(const char* who, const char*, const Tensor&) {
  refuse(who);
}

// torch's own copy has carried it over.
void take_quantizer(const Tensor&, const Tensor&, const Tensor&) {}

}  // namespace opsmith
