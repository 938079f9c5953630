#include "ops/network.h"

#include <algorithm>
#include <string>

#include "ops/packed_tensor.h"
#include "ops/threads.h"

namespace qops {

using kernels::Schedule;

namespace {

// There is then nothing to compute, however many steps and sequences there are.
bool are_empty(at::TensorList states) {
  return std::ranges::all_of(states, [](const auto& state) { return !state.numel(); });
}

}  // namespace

Network::Network(const char* op, kernels::Cell cell, at::TensorList params,
                 bool has_biases, int64_t num_layers, bool bidirectional,
                 bool reduce_range)
    : op_(op), network_{cell, bidirectional ? 2 : 1, {}, reduce_range} {
  const auto param = [&](size_t index, bool is_projection) {
    const std::string name = "params[" + std::to_string(index) + "]";
    const kernels::PackedWeight weight = open(params[index], name);
    TORCH_CHECK(!is_projection || !weight.has_bias, op, ": ", name,
                " is a projection, but was packed with a bias");
    TORCH_CHECK(is_projection || weight.has_bias == has_biases, op, ": has_biases is ",
                has_biases ? "True" : "False", ", but ", name, " was packed ",
                has_biases ? "without" : "with", " a bias");
    return weight;
  };
  const size_t each = params.size() / (num_layers * network_.directions);
  for (size_t first = 0; first < params.size(); first += each) {
    network_.weights.push_back(
        {param(first, false), param(first + 1, false),
         each == 3 ? std::optional(param(first + 2, true)) : std::nullopt});
  }
}

Network::Network(const char* op, kernels::Cell cell, const at::Tensor& w_ih,
                 const at::Tensor& w_hh, bool reduce_range)
    : op_(op), network_{cell, 1, {}, reduce_range} {
  network_.weights.push_back({open(w_ih, "w_ih"), open(w_hh, "w_hh"), std::nullopt});
}

kernels::PackedWeight Network::open(const at::Tensor& packed, std::string_view name) {
  const PackedTensor opened = open_packed(packed, op_, name);
  memory_.push_back(opened.bytes);
  return opened;
}

void Network::run_padded(const at::Tensor& input, bool batch_first, at::TensorList hx,
                         const at::Tensor& output, at::TensorList states) const {
  const int64_t length = are_empty(states) ? 0 : input.size(batch_first);
  const int64_t batch = input.size(!batch_first);
  run(Schedule::padded(length, batch, batch_first), input, hx, output.data_ptr<float>(),
      states);
}

void Network::run_packed(const at::Tensor& data, const at::Tensor& batch_sizes,
                         at::TensorList hx, const at::Tensor& output,
                         at::TensorList states) const {
  const at::Tensor dense = batch_sizes.contiguous();
  const std::span sizes(dense.const_data_ptr<int64_t>(), dense.numel());
  const int64_t batch = hx[0].size(1);
  TORCH_CHECK(sizes.empty() || sizes.front() == batch, op_, ": batch_sizes starts at ",
              sizes.front(), ", but hx has a batch of ", batch);
  const auto growth = std::adjacent_find(sizes.begin(), sizes.end(), std::less());
  TORCH_CHECK(growth == sizes.end(), op_, ": batch_sizes must not grow, but goes from ",
              growth[0], " to ", growth[1], " at step ", growth + 1 - sizes.begin());
  TORCH_CHECK(sizes.empty() || sizes.back() >= 0, op_,
              ": batch_sizes must not be negative, but ends at ", sizes.back());
  TORCH_CHECK(sizes.empty() || batch <= INT64_MAX / std::ssize(sizes), op_,
              ": a batch of ", batch, " is too large for ", sizes.size(), " steps");
  const Schedule schedule = Schedule::packed(sizes);
  TORCH_CHECK(schedule.rows == data.size(0), op_, ": batch_sizes sums to ",
              schedule.rows, ", but data has ", data.size(0), " rows");
  run(schedule, data, hx, output.data_ptr<float>(), states);
}

void Network::run_step(const at::Tensor& input, at::TensorList hx,
                       at::TensorList states) const {
  // The output of a single step is only a second copy of the hidden state.
  std::vector<float> output(states[0].numel());
  run(Schedule::padded(1, input.size(0), false), input, hx, output.data(), states);
}

void Network::run(const Schedule& schedule, const at::Tensor& input, at::TensorList hx,
                  float* output, at::TensorList states) const {
  if (are_empty(states)) {
    return;
  }
  float* updated[2] = {};
  for (size_t i = 0; i < hx.size(); ++i) {
    updated[i] = states[i].data_ptr<float>();
    std::copy_n(hx[i].contiguous().const_data_ptr<float>(), hx[i].numel(), updated[i]);
  }
  kernels::run_network(network_, schedule, input.contiguous().const_data_ptr<float>(),
                       {updated[0], updated[1]}, output, torch_threads());
}

}  // namespace qops
