// What the recurrent operators share: from their tensors to the kernels' network.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "kernels/rnn/recurrent.h"

namespace qops {

// The shape rules have checked every shape. This checks what the tensors hold.
class Network {
 public:
  // A stack of layers.
  Network(const char* op, kernels::Cell cell, at::TensorList params, bool has_biases,
          int64_t num_layers, bool bidirectional, bool reduce_range);

  // One cell.
  Network(const char* op, kernels::Cell cell, const at::Tensor& w_ih,
          const at::Tensor& w_hh, bool reduce_range);

  // `hx` and `states` hold the hidden state, and then an LSTM's cell state.
  void run_padded(const at::Tensor& input, bool batch_first, at::TensorList hx,
                  const at::Tensor& output, at::TensorList states) const;
  void run_packed(const at::Tensor& data, const at::Tensor& batch_sizes,
                  at::TensorList hx, const at::Tensor& output,
                  at::TensorList states) const;
  void run_step(const at::Tensor& input, at::TensorList hx,
                at::TensorList states) const;

 private:
  kernels::PackedWeight open(const at::Tensor& packed, std::string_view name);
  void run(const kernels::Schedule& schedule, const at::Tensor& input,
           at::TensorList hx, float* output, at::TensorList states) const;

  const char* op_;
  kernels::Network network_;
  std::vector<at::Tensor> memory_;  // what the network's weights point into
};

}  // namespace qops
