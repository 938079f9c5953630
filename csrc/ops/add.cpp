#include "qops/native/add.h"

#include "kernels/elementwise.h"
#include "opsmith/elementwise.h"
#include "qops/native/add_relu.h"

namespace qops::native {
namespace {

using kernels::ExactAffine;

void add(const at::Tensor& a, ExactAffine from_a, const at::Tensor& b,
         ExactAffine from_b, ExactAffine to, bool relu, const at::Tensor& out) {
  opsmith::with_code_type(out, [&]<class Code>() {
    const kernels::Adder<Code> adder({from_a, from_b, to, relu});
    opsmith::for_each_element<Code, Code, Code>(adder, out, a, b);
  });
}

}  // namespace

void add_cpu(const at::Tensor& a, double a_scale, int64_t a_zero_point,
             const at::Tensor& b, double b_scale, int64_t b_zero_point, double scale,
             int64_t zero_point, const at::Tensor& out) {
  add(a, {a_scale, a_zero_point}, b, {b_scale, b_zero_point}, {scale, zero_point},
      /*relu=*/false, out);
}

void add_relu_cpu(const at::Tensor& a, double a_scale, int64_t a_zero_point,
                  const at::Tensor& b, double b_scale, int64_t b_zero_point,
                  double scale, int64_t zero_point, const at::Tensor& out) {
  add(a, {a_scale, a_zero_point}, b, {b_scale, b_zero_point}, {scale, zero_point},
      /*relu=*/true, out);
}

}  // namespace qops::native
