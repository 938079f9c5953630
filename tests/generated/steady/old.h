#pragma once

#include <torch/csrc/stable/tensor.h>

void old_scale(torch::stable::Tensor self, bool by_hand, torch::stable::Tensor& out);
