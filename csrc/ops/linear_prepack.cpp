#include "qops/native/linear_prepack.h"

#include <cmath>
#include <stdexcept>
#include <vector>

#include "kernels/gemm/pack.h"
#include "opsmith/quantization.h"
#include "opsmith/quantizers.h"
#include "qops/native/linear_prepack_fp16.h"

namespace qops::native {
namespace {

constexpr char kPrefix[] = "qops::linear_prepack: ";

// Calls `pack(biases, packed bytes)`.
template <class Pack>
void fill(const at::Tensor& out, const std::optional<at::Tensor>& bias, Pack pack) {
  const at::Tensor biases = bias && bias->defined() ? bias->contiguous() : at::Tensor();
  pack(biases.defined()
           ? kernels::Biases(std::span(biases.const_data_ptr<float>(), biases.numel()))
           : std::nullopt,
       static_cast<std::byte*>(out.mutable_data_ptr()));
}

// The tensor's one value, or each of its values, for every channel.
template <class T>
std::vector<T> per_channel(const at::Tensor& values, int64_t channels) {
  const at::Tensor all = values.to(c10::CppTypeToScalarType<T>::value)
                             .reshape(-1)
                             .expand(channels)
                             .contiguous();
  return {all.const_data_ptr<T>(), all.const_data_ptr<T>() + channels};
}

struct Parameters {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  bool is_per_channel;
};

// `owner` starts the name of the parameters in an error.
void pack_codes(const at::Tensor& weight, const Parameters& parameters,
                const char* owner, const std::optional<at::Tensor>& bias,
                const at::Tensor& out) {
  const at::Tensor codes = weight.contiguous();
  std::vector<int8_t> zero_points;
  for (int64_t channel = 0; channel < codes.size(0); ++channel) {
    const float scale = parameters.scales[channel];
    const int64_t zero_point = parameters.zero_points[channel];
    TORCH_CHECK(scale > 0 && std::isfinite(scale), kPrefix, owner,
                "scales must be positive and finite in float32, but channel ", channel,
                " has ", scale);
    TORCH_CHECK(zero_point >= INT8_MIN && zero_point <= INT8_MAX, kPrefix, owner,
                "zero_points must be from -128 to 127, but channel ", channel, " has ",
                zero_point);
    zero_points.push_back(zero_point);
  }
  const kernels::Int8Weight whole{.channels = codes.size(0),
                                  .depth = codes.size(1),
                                  .codes = codes.const_data_ptr<int8_t>(),
                                  .scales = parameters.scales.data(),
                                  .zero_points = zero_points.data(),
                                  .is_per_channel = parameters.is_per_channel};
  try {
    fill(out, bias, [&](kernels::Biases biases, std::byte* packed) {
      kernels::pack_int8(whole, biases, packed);
    });
  } catch (const std::invalid_argument& problem) {
    TORCH_CHECK(false, kPrefix, "weight ", problem.what());
  }
}

Parameters parameters_of(const at::Tensor& weight) {
  TORCH_CHECK(!opsmith::has_unknown_quantizer(weight), kPrefix,
              "weight has no scale or zero point");
  const int64_t channels = weight.size(0);
  if (weight.qscheme() == at::kPerTensorAffine) {
    return {std::vector<float>(channels, weight.q_scale()),
            std::vector<int64_t>(channels, weight.q_zero_point()), false};
  }
  TORCH_CHECK(
      weight.qscheme() == at::kPerChannelAffine && weight.q_per_channel_axis() == 0,
      kPrefix,
      "weight must be quantized per tensor, or per channel on axis 0 with integer zero "
      "points");
  return {per_channel<float>(weight.q_per_channel_scales(), channels),
          per_channel<int64_t>(weight.q_per_channel_zero_points(), channels), true};
}

}  // namespace

void linear_prepack_float_cpu(const at::Tensor& weight,
                              const std::optional<at::Tensor>& bias,
                              const at::Tensor& out) {
  const at::Tensor values = weight.contiguous();
  const int64_t channels = values.size(0), depth = values.size(1);
  const at::Tensor codes = values.new_empty(values.sizes(), at::kChar);
  Parameters parameters{{}, std::vector<int64_t>(channels), true};
  for (int64_t channel = 0; channel < channels; ++channel) {
    const float scale =
        kernels::quantize_channel(values.const_data_ptr<float>() + channel * depth,
                                  depth, codes.data_ptr<int8_t>() + channel * depth);
    TORCH_CHECK(!std::isnan(scale), kPrefix, "row ", channel,
                " of weight holds NaN or infinity");
    parameters.scales.push_back(scale);
  }
  pack_codes(codes, parameters, "weight's ", bias, out);
}

void linear_prepack_quantized_cpu(const at::Tensor& weight,
                                  const std::optional<at::Tensor>& bias,
                                  const at::Tensor& out) {
  pack_codes(opsmith::integer_view(weight), parameters_of(weight), "weight's ", bias,
             out);
}

void linear_prepack_plain_cpu(const at::Tensor& weight, const at::Tensor& scales,
                              const std::optional<at::Tensor>& zero_points,
                              const std::optional<at::Tensor>& bias,
                              const at::Tensor& out) {
  const int64_t channels = weight.size(0);
  const Parameters parameters{per_channel<float>(scales, channels),
                              zero_points && zero_points->defined()
                                  ? per_channel<int64_t>(*zero_points, channels)
                                  : std::vector<int64_t>(channels),
                              scales.dim() == 1 && scales.size(0) == channels};
  pack_codes(weight, parameters, "", bias, out);
}

void linear_prepack_fp16_cpu(const at::Tensor& weight,
                             const std::optional<at::Tensor>& bias,
                             const at::Tensor& out) {
  constexpr float kLargest = 65504;
  if (const auto beyond = weight.abs().gt(kLargest).sum().item<int64_t>(); beyond > 0) {
    TORCH_WARN("qops::linear_prepack_fp16: ", beyond,
               " of weight's values are too large for float16, and were clamped to "
               "+-65504");
  }
  const at::Tensor halves =
      weight.clamp(-kLargest, kLargest).to(at::kHalf).contiguous();
  fill(out, bias, [&](kernels::Biases biases, std::byte* packed) {
    kernels::pack_fp16(static_cast<const uint16_t*>(halves.const_data_ptr()),
                       halves.size(0), halves.size(1), biases, packed);
  });
}

}  // namespace qops::native
