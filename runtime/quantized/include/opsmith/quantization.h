// For kernels that set the quantizer of their outputs themselves.
#pragma once

#include "opsmith/quantizers.h"  // has integer_view

namespace opsmith {

// Each of these checks its parameters, and leaves alone an `out` that is not
// quantized, so one kernel serves the plain form too.
void set_per_tensor_quantizer(const at::Tensor& out, double scale, int64_t zero_point);
void set_per_channel_quantizer(const at::Tensor& out, const at::Tensor& scales,
                               const at::Tensor& zero_points, int64_t axis);
void copy_quantizer(const at::Tensor& out, const at::Tensor& from);

}  // namespace opsmith
