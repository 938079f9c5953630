#pragma once

#include <ATen/core/Tensor.h>

namespace mylib {

// Signatures that opsmith would not have chosen.
at::Tensor blend_cpu(at::Tensor a, at::Tensor& b, double weight);
void halve_cpu(at::Tensor& values);
int64_t version(std::string part);

}  // namespace mylib
