#include "kernels/channels.h"
#include "ops/parameters.h"
#include "ops/threads.h"
#include "opsmith/elementwise.h"
#include "opsmith/quantization.h"
#include "opsmith/quantizers.h"
#include "qops/native/choose_qparams.h"
#include "qops/native/dequantize.h"
#include "qops/native/empty_per_channel_quantized.h"
#include "qops/native/empty_quantized.h"
#include "qops/native/quantize_per_channel.h"
#include "qops/native/quantize_per_tensor.h"

namespace qops::native {
namespace {

using kernels::ExactAffine;

void dequantize_tensor(const at::Tensor& codes, ExactAffine exact,
                       const at::Tensor& out) {
  const kernels::Affine from = exact.narrowed();
  opsmith::with_code_type(codes, [&]<class Code>() {
    const auto dequantize = kernels::elementwise<Code>().dequantize;
    const auto kernel = [&](const Code* run, float* values, int64_t count) {
      dequantize(run, from, values, count);
    };
    opsmith::for_each_element<float, Code>(kernel, out, codes);
  });
}

// Converter is ChannelQuantizer or ChannelDequantizer.
template <class Converter, class Out, class In>
void convert_channels(const at::Tensor& input, std::span<const ExactAffine> channels,
                      int64_t axis, const at::Tensor& out) {
  const Converter converter(channels, channel_layout(out, axis), opsmith::kRun);
  const Out* const start = out.const_data_ptr<Out>();
  const auto kernel = [&](const In* run, Out* results, int64_t count) {
    converter(results - start, run, results, count);
  };
  opsmith::for_each_element<Out, In>(kernel, out, input);
}

void dequantize_channels(const at::Tensor& codes, std::span<const ExactAffine> channels,
                         int64_t axis, const at::Tensor& out) {
  opsmith::with_code_type(codes, [&]<class Code>() {
    convert_channels<kernels::ChannelDequantizer<Code>, float, Code>(codes, channels,
                                                                     axis, out);
  });
}

}  // namespace

void quantize_per_tensor_cpu(const at::Tensor& self, double scale, int64_t zero_point,
                             at::ScalarType /*dtype*/, const at::Tensor& out) {
  const kernels::Affine to = ExactAffine{scale, zero_point}.narrowed();
  opsmith::with_code_type(out, [&]<class Code>() {
    const auto quantize = kernels::elementwise<Code>().quantize;
    const auto kernel = [&](const float* values, Code* codes, int64_t count) {
      quantize(values, to, codes, count);
    };
    opsmith::for_each_element<Code, float>(kernel, out, self);
  });
}

void quantize_tensor_qparams_cpu(const at::Tensor& self, const at::Tensor& scale,
                                 const at::Tensor& zero_point, at::ScalarType dtype,
                                 const at::Tensor& out) {
  const ExactAffine to =
      read_parameters("qops::quantize_per_tensor", "", scale, zero_point, dtype)[0];
  opsmith::set_per_tensor_quantizer(out, to.scale, to.zero_point);
  quantize_per_tensor_cpu(self, to.scale, to.zero_point, dtype,
                          opsmith::integer_view(out));
}

void quantize_per_channel_cpu(const at::Tensor& self, const at::Tensor& scales,
                              const at::Tensor& zero_points, int64_t axis,
                              at::ScalarType dtype, const at::Tensor& out) {
  const auto channels =
      read_parameters("qops::quantize_per_channel", "", scales, zero_points, dtype);
  opsmith::with_code_type(out, [&]<class Code>() {
    convert_channels<kernels::ChannelQuantizer<Code>, Code, float>(self, channels, axis,
                                                                   out);
  });
}

void dequantize_cpu(const at::Tensor& self, const at::Tensor& out) {
  // The codes are read in place: a view of them would cost much of a small call.
  const auto [channels, axis] = parameters_of("qops::dequantize", self);
  axis ? dequantize_channels(self, channels, *axis, out)
       : dequantize_tensor(self, channels[0], out);
}

void dequantize_plain_cpu(const at::Tensor& self, double self_scale,
                          int64_t self_zero_point, const at::Tensor& out) {
  opsmith::check_parameters("qops::dequantize", "self", {self_scale, self_zero_point},
                            self.scalar_type());
  dequantize_tensor(self, {self_scale, self_zero_point}, out);
}

void dequantize_tensor_qparams_cpu(const at::Tensor& self, const at::Tensor& self_scale,
                                   const at::Tensor& self_zero_point,
                                   const at::Tensor& out) {
  const auto parameters = read_parameters("qops::dequantize", "self", self_scale,
                                          self_zero_point, self.scalar_type());
  dequantize_tensor(self, parameters[0], out);
}

void dequantize_per_channel_cpu(const at::Tensor& self, const at::Tensor& self_scales,
                                const at::Tensor& self_zero_points, int64_t axis,
                                const at::Tensor& out) {
  const auto channels = read_parameters("qops::dequantize", "self", self_scales,
                                        self_zero_points, self.scalar_type());
  dequantize_channels(self, channels, axis, out);
}

void choose_qparams_cpu(const at::Tensor& self, bool reduce_range,
                        std::optional<at::ScalarType> dtype, bool symmetric,
                        std::optional<int64_t> axis, const at::Tensor& scale,
                        const at::Tensor& zero_point) {
  const at::Tensor dense =
      self.is_non_overlapping_and_dense() ? self : self.contiguous();
  const std::vector<kernels::Range> ranges = kernels::find_ranges(
      dense.const_data_ptr<float>(), channel_layout(dense, axis), torch_threads());
  const kernels::CodeRange codes = code_range(dtype, reduce_range);
  double* scales = scale.mutable_data_ptr<double>();
  int64_t* zero_points = zero_point.mutable_data_ptr<int64_t>();
  for (const kernels::Range range : ranges) {
    TORCH_CHECK(!std::isnan(range.lowest),
                "qops::choose_qparams: self must be finite, but runs from ",
                self.min().item<float>(), " to ", self.max().item<float>());
    const ExactAffine chosen = kernels::choose_parameters(range, codes, symmetric);
    *scales++ = chosen.scale;
    *zero_points++ = chosen.zero_point;
  }
}

// The wrapper has allocated the result, and given a quantized one its quantizer.
void empty_quantized(at::IntArrayRef /*size*/, double /*scale*/, int64_t /*zero_point*/,
                     std::optional<at::ScalarType>, std::optional<at::Layout>,
                     std::optional<at::Device>, std::optional<bool> /*pin_memory*/,
                     std::optional<at::MemoryFormat>, const at::Tensor& /*out*/) {}

void empty_per_channel_quantized(at::IntArrayRef /*size*/, const at::Tensor& scales,
                                 const at::Tensor& zero_points, int64_t /*axis*/,
                                 std::optional<at::ScalarType>,
                                 std::optional<at::Layout>, std::optional<at::Device>,
                                 std::optional<bool> /*pin_memory*/,
                                 std::optional<at::MemoryFormat>,
                                 const at::Tensor& out) {
  // A plain result has no quantizer, so nothing has checked these.
  read_parameters("qops::empty_per_channel_quantized", "", scales, zero_points,
                  out.scalar_type());
}

}  // namespace qops::native
