// The 1-D and 2-D operators share their kernels, which tell them apart by the length of
// `kernel_size`.
#include "kernels/pool/max_pool.h"

#include "ops/images.h"
#include "ops/threads.h"
#include "opsmith/elementwise.h"
#include "qops/native/max_pool2d.h"
#include "qops/native/max_pool2d_with_indices.h"

namespace qops::native {
namespace {

// `indices` may be undefined.
void max_pool(const at::Tensor& codes, const PoolArguments& arguments,
              const at::Tensor& out, const at::Tensor& indices) {
  const Images input(codes, arguments.dimensions());
  opsmith::with_code_type(out, [&]<class Code>() {
    kernels::max_pool(input.dense.const_data_ptr<Code>(), arguments.pooling(input, out),
                      out.mutable_data_ptr<Code>(),
                      indices.defined() ? indices.mutable_data_ptr<int64_t>() : nullptr,
                      torch_threads());
  });
}

}  // namespace

void max_pool_cpu(const at::Tensor& self, at::IntArrayRef kernel_size,
                  at::IntArrayRef stride, at::IntArrayRef padding,
                  at::IntArrayRef dilation, bool /*ceil_mode*/, const at::Tensor& out) {
  max_pool(self, {kernel_size, stride, padding, dilation}, out, at::Tensor());
}

void max_pool_quantized_cpu(const at::Tensor& self, at::IntArrayRef kernel_size,
                            at::IntArrayRef stride, at::IntArrayRef padding,
                            at::IntArrayRef dilation, bool /*ceil_mode*/,
                            const at::Tensor& out) {
  max_pool(codes_to_pool(self, kernel_size), {kernel_size, stride, padding, dilation},
           out, at::Tensor());
}

void max_pool_with_indices_cpu(const at::Tensor& self, at::IntArrayRef kernel_size,
                               at::IntArrayRef stride, at::IntArrayRef padding,
                               at::IntArrayRef dilation, bool /*ceil_mode*/,
                               const at::Tensor& output, const at::Tensor& indices) {
  max_pool(self, {kernel_size, stride, padding, dilation}, output, indices);
}

void max_pool_with_indices_quantized_cpu(
    const at::Tensor& self, at::IntArrayRef kernel_size, at::IntArrayRef stride,
    at::IntArrayRef padding, at::IntArrayRef dilation, bool /*ceil_mode*/,
    const at::Tensor& output, const at::Tensor& indices) {
  max_pool(codes_to_pool(self, kernel_size), {kernel_size, stride, padding, dilation},
           output, indices);
}

}  // namespace qops::native
