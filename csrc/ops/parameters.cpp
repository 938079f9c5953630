#include "ops/parameters.h"

#include <ATen/quantized/Quantizer.h>

#include "opsmith/quantization.h"
#include "opsmith/quantizers.h"

namespace qops {
namespace {

// Even a conversion that does nothing is a call through the dispatcher.
at::Tensor on_host(const at::Tensor& tensor, at::ScalarType dtype) {
  const bool is_ready = tensor.is_cpu() && tensor.scalar_type() == dtype;
  return (is_ready ? tensor : tensor.to(at::kCPU, dtype)).contiguous();
}

}  // namespace

std::vector<kernels::ExactAffine> read_parameters(const char* op,
                                                  std::string_view owner,
                                                  const at::Tensor& scales,
                                                  const at::Tensor& zero_points,
                                                  at::ScalarType dtype) {
  const at::Tensor doubles = on_host(scales, at::kDouble);
  const at::Tensor longs = on_host(zero_points, at::kLong);
  const std::span scale(doubles.const_data_ptr<double>(), doubles.numel());
  const int64_t* zero_point = longs.const_data_ptr<int64_t>();
  opsmith::check_channels(op, owner, scale, zero_point, dtype);
  std::vector<kernels::ExactAffine> channels(scale.size());
  for (size_t c = 0; c < scale.size(); ++c) {
    channels[c] = {scale[c], zero_point[c]};
  }
  return channels;
}

const at::PerChannelAffineQuantizer* channel_quantizer(const char* op,
                                                       const at::Tensor& self) {
  const at::QuantizerPtr quantizer = self.quantizer();
  if (opsmith::has_unknown_quantizer(self) ||
      quantizer->qscheme() == at::kPerTensorAffine) {
    return nullptr;
  }
  TORCH_CHECK(quantizer->qscheme() == at::kPerChannelAffine, op,
              ": self must have integer zero points, but is ",
              toString(self.qscheme()));
  // torch lets some views and factories disagree with their quantizer.
  const auto& affine = static_cast<const at::PerChannelAffineQuantizer&>(*quantizer);
  const at::Tensor scales = affine.scales(), zero_points = affine.zero_points();
  const int64_t axis = affine.axis();
  TORCH_CHECK(-self.dim() <= axis && axis < self.dim() &&
                  scales.numel() == self.size(axis) &&
                  zero_points.numel() == self.size(axis),
              op, ": self has the shape ", self.sizes(), ", but ", scales.numel(),
              " scales and ", zero_points.numel(), " zero points for axis ", axis);
  return &affine;
}

Parameters parameters_of(const char* op, const at::Tensor& self) {
  if (const auto* affine = channel_quantizer(op, self)) {
    return {read_parameters(op, "self", affine->scales(), affine->zero_points(),
                            self.scalar_type()),
            affine->axis()};
  }
  const auto [scale, zero_point] = opsmith::per_tensor_parameters(op, "self", self);
  return {{{scale, zero_point}}, std::nullopt};
}

kernels::ChannelLayout channel_layout(const at::Tensor& dense,
                                      std::optional<int64_t> axis) {
  const int64_t channels = axis ? dense.size(*axis) : 1;
  if (channels == 1 || dense.numel() == 0) {  // the stride then means nothing
    return {1, channels, dense.numel()};
  }
  const int64_t run = dense.stride(*axis);
  return {dense.numel() / channels / run, channels, run};
}

std::pair<at::Tensor, at::Tensor> extremes_of(const at::Tensor& self,
                                              std::optional<int64_t> axis) {
  const int64_t channels = axis ? self.size(*axis) : 1;
  if (self.numel() == 0) {
    const at::Tensor zeros = self.new_zeros({channels}, at::kFloat);
    return {zeros, zeros};
  }
  const auto [lowest, highest] =
      axis ? self.movedim(*axis, 0).reshape({channels, -1}).aminmax(1) : self.aminmax();
  return {lowest.to(at::kFloat).view(-1), highest.to(at::kFloat).view(-1)};
}

kernels::CodeRange code_range(std::optional<at::ScalarType> dtype, bool reduce_range) {
  const at::ScalarType plain = c10::toUnderlying(dtype.value_or(at::kByte));
  const int64_t count = int64_t{1} << (8 * c10::elementSize(plain) - reduce_range);
  const int64_t lowest = plain == at::kByte ? 0 : -count / 2;
  return {lowest, lowest + count - 1};
}

at::Tensor movable_codes(const char* op, const at::Tensor& self, int64_t dimensions) {
  const std::optional<int64_t> axis = parameters_of(op, self).axis;
  TORCH_CHECK(!axis || c10::maybe_wrap_dim(*axis, self.dim()) < self.dim() - dimensions,
              op, ": self is quantized per channel on axis ", *axis,
              ", along which this operator moves codes");
  return opsmith::integer_view(self);
}

}  // namespace qops
