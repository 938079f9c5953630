#include "kernels/elementwise.h"
#include "opsmith/elementwise.h"
#include "qops/native/dequantize.h"
#include "qops/native/quantize_per_tensor.h"

namespace qops::native {

void quantize_per_tensor_cpu(const at::Tensor& self, double scale, int64_t zero_point,
                             at::ScalarType /*dtype*/, const at::Tensor& out) {
  const kernels::Affine to = kernels::ExactAffine{scale, zero_point}.narrowed();
  opsmith::with_code_type(out, [&]<class Code>() {
    const auto quantize = kernels::elementwise<Code>().quantize;
    const auto kernel = [&](const float* values, Code* codes, int64_t count) {
      quantize(values, to, codes, count);
    };
    opsmith::for_each_element<Code, float>(kernel, out, self);
  });
}

void dequantize_cpu(const at::Tensor& self, double self_scale, int64_t self_zero_point,
                    const at::Tensor& out) {
  const kernels::Affine from =
      kernels::ExactAffine{self_scale, self_zero_point}.narrowed();
  opsmith::with_code_type(self, [&]<class Code>() {
    const auto dequantize = kernels::elementwise<Code>().dequantize;
    const auto kernel = [&](const Code* codes, float* values, int64_t count) {
      dequantize(codes, from, values, count);
    };
    opsmith::for_each_element<float, Code>(kernel, out, self);
  });
}

}  // namespace qops::native
