// Reads and checks the scales and zero points that tensors hold, on any device. Their
// shapes and dtypes are the rules' to check.
#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>
#include <vector>

#include "kernels/calibration.h"

namespace at {
struct PerChannelAffineQuantizer;
}

namespace qops {

// One for each element of `scales`. `owner` is the argument that they belong to, or ""
// for an output, and `dtype` that of its codes.
std::vector<kernels::ExactAffine> read_parameters(const char* op,
                                                  std::string_view owner,
                                                  const at::Tensor& scales,
                                                  const at::Tensor& zero_points,
                                                  at::ScalarType dtype);

// The parameters of a tensor that is quantized per tensor or per channel.
struct Parameters {
  std::vector<kernels::ExactAffine> channels;
  std::optional<int64_t> axis;  // none per tensor
};

// Null if `self` is quantized per tensor. It has checked how many parameters there are,
// and has not read them.
const at::PerChannelAffineQuantizer* channel_quantizer(const char* op,
                                                       const at::Tensor& self);

Parameters parameters_of(const char* op, const at::Tensor& self);

// Without an axis, the whole of `dense` is one channel.
kernels::ChannelLayout channel_layout(const at::Tensor& dense,
                                      std::optional<int64_t> axis);

// The least and the greatest value of each channel, as float32 vectors.
std::pair<at::Tensor, at::Tensor> extremes_of(const at::Tensor& self,
                                              std::optional<int64_t> axis);

// The codes that `choose_qparams` spreads a range over.
kernels::CodeRange code_range(std::optional<at::ScalarType> dtype, bool reduce_range);

// The codes of a quantized tensor, for an operator that moves them along the last
// `dimensions`. Refuses one whose codes would then leave their channel.
at::Tensor movable_codes(const char* op, const at::Tensor& self, int64_t dimensions);

}  // namespace qops
