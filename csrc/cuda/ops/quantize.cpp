#include <ATen/quantized/Quantizer.h>

#include "cuda/kernels/elementwise.h"
#include "cuda/kernels/parameters.h"
#include "ops/parameters.h"
#include "opsmith/cuda/tensors.h"
#include "opsmith/quantization.h"
#include "qops/native/choose_qparams.h"
#include "qops/native/dequantize.h"
#include "qops/native/quantize_per_channel.h"
#include "qops/native/quantize_per_tensor.h"

namespace qops::native {
namespace {

using kernels::ExactAffine;
using opsmith::cuda::code_type, opsmith::cuda::input_of, opsmith::cuda::output_of;
using opsmith::cuda::queue_of;

// Scales and zero points that are read, and checked, without waiting for the GPU.
class DeviceParameters {
 public:
  // Without an axis there is one of each.
  DeviceParameters(const at::Tensor& scales, const at::Tensor& zero_points,
                   std::optional<int64_t> axis, const at::Tensor& codes) {
    at::DimVector shape(codes.dim(), 1);
    if (axis) {
      shape[c10::maybe_wrap_dim(*axis, codes.dim())] = codes.size(*axis);
    }
    scales_ = scales.to(codes.device(), at::kDouble).contiguous().view(shape);
    zero_points_ = zero_points.to(codes.device(), at::kLong).contiguous().view(shape);
    cuda::check_parameters(queue_of(codes), scales_.const_data_ptr<double>(),
                           zero_points_.const_data_ptr<int64_t>(), scales_.numel(),
                           code_range(codes.scalar_type(), /*reduce_range=*/false));
  }

  cuda::ParameterInputs inputs_for(const at::Tensor& out) const {
    return {input_of(scales_, out), input_of(zero_points_, out)};
  }

 private:
  at::Tensor scales_;
  at::Tensor zero_points_;
};

cuda::FloatInput values_of(const at::Tensor& self, const at::Tensor& out) {
  using cuda::FloatType;
  const at::ScalarType dtype = self.scalar_type();
  return {dtype == at::kFloat  ? FloatType::kFloat32
          : dtype == at::kHalf ? FloatType::kFloat16
                               : FloatType::kBFloat16,
          input_of(self, out)};
}

void quantize(const at::Tensor& self, const DeviceParameters& to,
              const at::Tensor& out) {
  cuda::quantize(code_type(out), values_of(self, out), to.inputs_for(out),
                 output_of(out));
}

void dequantize(const at::Tensor& codes, const DeviceParameters& from,
                cuda::Scale scale, const at::Tensor& out) {
  cuda::dequantize(code_type(codes), input_of(codes, out), from.inputs_for(out), scale,
                   output_of(out));
}

void dequantize(const at::Tensor& codes, ExactAffine from, const at::Tensor& out) {
  cuda::dequantize(code_type(codes), input_of(codes, out), from.narrowed(),
                   output_of(out));
}

}  // namespace

void quantize_per_tensor_cuda(const at::Tensor& self, double scale, int64_t zero_point,
                              at::ScalarType /*dtype*/, const at::Tensor& out) {
  cuda::quantize(code_type(out), values_of(self, out), ExactAffine{scale, zero_point},
                 output_of(out));
}

void quantize_tensor_qparams_cuda(const at::Tensor& self, const at::Tensor& scale,
                                  const at::Tensor& zero_point, at::ScalarType dtype,
                                  const at::Tensor& out) {
  if (!out.is_quantized()) {
    return quantize(self, {scale, zero_point, std::nullopt, out}, out);
  }
  // A quantizer holds numbers, so this has to wait for them.
  const ExactAffine to =
      read_parameters("qops::quantize_per_tensor", "", scale, zero_point, dtype)[0];
  opsmith::set_per_tensor_quantizer(out, to.scale, to.zero_point);
  quantize_per_tensor_cuda(self, to.scale, to.zero_point, dtype,
                           opsmith::integer_view(out));
}

void quantize_per_channel_cuda(const at::Tensor& self, const at::Tensor& scales,
                               const at::Tensor& zero_points, int64_t axis,
                               at::ScalarType /*dtype*/, const at::Tensor& out) {
  quantize(self, {scales, zero_points, axis, out}, out);
}

void dequantize_cuda(const at::Tensor& self, const at::Tensor& out) {
  constexpr char kOp[] = "qops::dequantize";
  if (const auto* channels = channel_quantizer(kOp, self)) {
    return dequantize_per_channel_cuda(opsmith::integer_view(self), channels->scales(),
                                       channels->zero_points(), channels->axis(), out);
  }
  dequantize(opsmith::integer_view(self), parameters_of(kOp, self).channels[0], out);
}

void dequantize_plain_cuda(const at::Tensor& self, double self_scale,
                           int64_t self_zero_point, const at::Tensor& out) {
  opsmith::check_parameters("qops::dequantize", "self", {self_scale, self_zero_point},
                            self.scalar_type());
  dequantize(self, {self_scale, self_zero_point}, out);
}

void dequantize_tensor_qparams_cuda(const at::Tensor& self,
                                    const at::Tensor& self_scale,
                                    const at::Tensor& self_zero_point,
                                    const at::Tensor& out) {
  dequantize(self, {self_scale, self_zero_point, std::nullopt, self},
             cuda::Scale::kFloat32, out);
}

void dequantize_per_channel_cuda(const at::Tensor& self, const at::Tensor& self_scales,
                                 const at::Tensor& self_zero_points, int64_t axis,
                                 const at::Tensor& out) {
  dequantize(self, {self_scales, self_zero_points, axis, self}, cuda::Scale::kFloat64,
             out);
}

void choose_qparams_cuda(const at::Tensor& self, bool reduce_range,
                         std::optional<at::ScalarType> dtype, bool symmetric,
                         std::optional<int64_t> axis, const at::Tensor& scale,
                         const at::Tensor& zero_point) {
  const auto [lowest, highest] = extremes_of(self, axis);
  cuda::choose_parameters(
      queue_of(self),
      {lowest.const_data_ptr<float>(), highest.const_data_ptr<float>(), scale.numel()},
      code_range(dtype, reduce_range), symmetric, scale.mutable_data_ptr<double>(),
      zero_point.mutable_data_ptr<int64_t>());
}

}  // namespace qops::native
