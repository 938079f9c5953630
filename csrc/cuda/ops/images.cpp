#include "ops/images.h"

#include "cuda/cudnn/calls.h"
#include "cuda/cudnn/trial.h"
#include "cuda/kernels/images.h"
#include "opsmith/cuda/tensors.h"
#include "opsmith/quantization.h"
#include "qops/native/max_pool2d.h"
#include "qops/native/max_pool2d_with_indices.h"
#include "qops/native/reflection_pad2d.h"

#ifdef QOPS_COUNT_CUDNN_CALLS
#include <atomic>

#include "opsmith/visibility.h"

static std::atomic<int64_t> calls_that_ran = 0;

// For tests, which cannot tell from a result whose kernel made it.
extern "C" OPSMITH_API int64_t qops_private_cudnn_calls() { return calls_that_ran; }
#endif

namespace qops::native {
namespace {

// `indices` is null for an operator without them.
void max_pool(const at::Tensor& self, const PoolArguments& arguments,
              const at::Tensor& out, const at::Tensor* indices) {
  const Images input(
      self.is_quantized() ? codes_to_pool(self, arguments.kernel_size) : self,
      arguments.dimensions());
  const void* const codes = input.dense.const_data_ptr();
  const kernels::Pooling pooling = arguments.pooling(input, out);
  const auto type = opsmith::cuda::code_type(out);
  const auto output = opsmith::cuda::output_of(out);
  if (indices) {
    return cuda::max_pool(type, codes, pooling, output,
                          indices->mutable_data_ptr<int64_t>());
  }
  const auto plan =
      cudnn::plan_max_pool(type, codes, pooling, output, cudnn::version());
  if (!plan || !cudnn::is_trusted(*plan, out) || !cudnn::max_pool(*plan)) {
    return cuda::max_pool(type, codes, pooling, output, nullptr);
  }
#ifdef QOPS_COUNT_CUDNN_CALLS
  ++calls_that_ran;
#endif
}

}  // namespace

void max_pool_cuda(const at::Tensor& self, at::IntArrayRef kernel_size,
                   at::IntArrayRef stride, at::IntArrayRef padding,
                   at::IntArrayRef dilation, bool /*ceil_mode*/,
                   const at::Tensor& out) {
  max_pool(self, {kernel_size, stride, padding, dilation}, out, nullptr);
}

void max_pool_with_indices_cuda(const at::Tensor& self, at::IntArrayRef kernel_size,
                                at::IntArrayRef stride, at::IntArrayRef padding,
                                at::IntArrayRef dilation, bool /*ceil_mode*/,
                                const at::Tensor& output, const at::Tensor& indices) {
  max_pool(self, {kernel_size, stride, padding, dilation}, output, &indices);
}

void reflection_pad_cuda(const at::Tensor& self, at::IntArrayRef padding,
                         const at::Tensor& out) {
  const int64_t dimensions = padding.size() / 2;
  at::Tensor codes = self;
  if (self.is_quantized()) {
    codes = movable_codes(reflection_name(padding.size()), self, dimensions);
    opsmith::copy_quantizer(out, self);
  }
  const Images input(codes, dimensions);
  cuda::reflect(input.dense.const_data_ptr(), reflection_of(input, padding, out),
                opsmith::cuda::output_of(out));
}

}  // namespace qops::native
