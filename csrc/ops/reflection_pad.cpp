// In PyTorch's structured spelling: the meta functions are C++, and the kernel sets the
// quantizer. The 1-D and 2-D operators differ only in the length of `padding`.
#include "kernels/reflection.h"
#include "ops/images.h"
#include "ops/parameters.h"
#include "ops/threads.h"
#include "opsmith/quantization.h"
#include "opsmith/quantizers.h"
#include "qops/native/reflection_pad1d.h"
#include "qops/native/reflection_pad2d.h"

namespace qops {
namespace {

opsmith::TensorSpec padded(const at::Tensor& self, c10::SymIntArrayRef padding) {
  const char* op = reflection_name(padding.size());
  const int64_t dimensions = padding.size() / 2;
  const at::ScalarType dtype = self.scalar_type();
  TORCH_CHECK(opsmith::holds_codes(c10::toUnderlying(dtype)), op,
              ": self must hold codes of 8 or 32 bits, but is ",
              opsmith::dtype_name(dtype));
  TORCH_CHECK(self.dim() == dimensions + 1 || self.dim() == dimensions + 2, op,
              ": self must have ", dimensions + 1, " or ", dimensions + 2,
              " dimensions, but has the shape ", self.sym_sizes());
  c10::SymDimVector sizes(self.sym_sizes());
  for (int64_t i = 0; i < dimensions; ++i) {
    // The pairs of `padding` start from the last dimension.
    const int64_t dim = self.dim() - 1 - i;
    const c10::SymInt size = sizes[dim];
    TORCH_SYM_CHECK(size.sym_gt(0), op, ": dimension ", dim, " of self is empty");
    // Only a tensor without elements can be this long.
    TORCH_CHECK(size.maybe_as_int().value_or(0) < INT64_MAX / 4, op, ": dimension ",
                dim, " of self, of size ", size, ", is too long to pad");
    for (const c10::SymInt& side : padding.slice(2 * i, 2)) {
      TORCH_SYM_CHECK(side.sym_lt(size), op, ": padding ", side, " must be less than ",
                      size, ", the size of dimension ", dim);
    }
    // In this order, no sum can overflow.
    sizes[dim] = size + padding[2 * i];
    TORCH_SYM_CHECK(padding[2 * i + 1].sym_gt(-sizes[dim]), op, ": padding ", padding,
                    " leaves nothing of dimension ", dim, ", whose size is ", size);
    sizes[dim] += padding[2 * i + 1];
  }
  return opsmith::new_empty(self, sizes, image_format(self));
}

}  // namespace

opsmith::TensorSpec meta::reflection_pad1d_out(const at::Tensor& self,
                                               c10::SymIntArrayRef padding) {
  return padded(self, padding);
}

opsmith::TensorSpec meta::reflection_pad2d_out(const at::Tensor& self,
                                               c10::SymIntArrayRef padding) {
  return padded(self, padding);
}

void native::reflection_pad_cpu(const at::Tensor& self, at::IntArrayRef padding,
                                const at::Tensor& out) {
  const Images input(self, padding.size() / 2);
  kernels::reflect(static_cast<const std::byte*>(input.dense.const_data_ptr()),
                   reflection_of(input, padding, out),
                   static_cast<std::byte*>(out.mutable_data_ptr()), torch_threads());
}

void native::reflection_pad_quantized_cpu(const at::Tensor& self,
                                          at::IntArrayRef padding,
                                          const at::Tensor& out) {
  const at::Tensor codes =
      movable_codes(reflection_name(padding.size()), self, padding.size() / 2);
  opsmith::copy_quantizer(out, self);
  reflection_pad_cpu(codes, padding, opsmith::integer_view(out));
}

}  // namespace qops
