#include "qops/native/add.h"

#include "cuda/kernels/elementwise.h"
#include "opsmith/cuda/tensors.h"
#include "qops/native/add_relu.h"

namespace qops::native {
namespace {

using opsmith::cuda::input_of;

// Never through cuDNN, which rounds in another order and so gives other codes.
void add(const at::Tensor& a, const at::Tensor& b, const kernels::Sum& sum,
         const at::Tensor& out) {
  cuda::add(opsmith::cuda::code_type(out), input_of(a, out), input_of(b, out), sum,
            opsmith::cuda::output_of(out));
}

}  // namespace

void add_cuda(const at::Tensor& a, double a_scale, int64_t a_zero_point,
              const at::Tensor& b, double b_scale, int64_t b_zero_point, double scale,
              int64_t zero_point, const at::Tensor& out) {
  add(a, b,
      {{a_scale, a_zero_point},
       {b_scale, b_zero_point},
       {scale, zero_point},
       /*relu=*/false},
      out);
}

void add_relu_cuda(const at::Tensor& a, double a_scale, int64_t a_zero_point,
                   const at::Tensor& b, double b_scale, int64_t b_zero_point,
                   double scale, int64_t zero_point, const at::Tensor& out) {
  add(a, b,
      {{a_scale, a_zero_point},
       {b_scale, b_zero_point},
       {scale, zero_point},
       /*relu=*/true},
      out);
}

}  // namespace qops::native
