#include "qops/native/add.h"

#include "cuda/cudnn/calls.h"
#include "cuda/kernels/elementwise.h"
#include "opsmith/cuda/tensors.h"
#include "qops/native/add_relu.h"

namespace qops::native {
namespace {

using opsmith::cuda::input_of;

void add(const at::Tensor& a, const at::Tensor& b, const kernels::Sum& sum,
         const at::Tensor& out) {
  const cuda::CodeType type = opsmith::cuda::code_type(out);
  const cuda::Input left = input_of(a, out), right = input_of(b, out);
  const cuda::Output output = opsmith::cuda::output_of(out);
  const auto plan = cudnn::plan_add(type, left, right, sum, output);
  if (!plan || !cudnn::add(*plan)) {
    cuda::add(type, left, right, sum, output);
  } else if (sum.narrow.relu && !cudnn::relu(plan->layout, plan->out)) {
    // The sum may have replaced an input, so this takes relu(1 * out + 0 * out).
    const cuda::Input total = input_of(out, out);
    cuda::add(type, total, total, {{1, 0}, {0, 0}, {1, 0}, /*relu=*/true}, output);
  }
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
