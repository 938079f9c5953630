// One call of an operator, as its wrapper sees it. For generated code.
#pragma once

#include <torch/csrc/stable/accelerator.h>

#include "opsmith/visit.h"

namespace opsmith {

class Call {
 public:
  // After the operator's name come the name and value of each argument with tensors.
  // The values outlive the call.
  template <class... NamesAndValues>
  explicit Call(const char* op, const NamesAndValues&... arguments) : op_(op) {
    tensors_.reserve(sizeof...(arguments) / 2);
    [[maybe_unused]] const char* name = nullptr;
    (take(name, arguments), ...);
  }

  using Tensors = std::vector<std::pair<std::string_view, const Tensor*>>;

  const char* op() const { return op_; }
  const Tensors& tensors() const { return tensors_; }

  void check_same_device() const;

  // Until the call ends, makes `device` current, or else the first accelerator that a
  // tensor is on.
  void guard_device(std::optional<Device> device = std::nullopt);

 private:
  template <class T>
  void take(const char*& name, const T& value) {
    if constexpr (std::is_array_v<T>) {
      name = value;
    } else {
      visit_tensors(value, [&](const Tensor& t) { tensors_.emplace_back(name, &t); });
    }
  }

  const char* op_;
  Tensors tensors_;
  std::optional<torch::stable::accelerator::DeviceGuard> guard_;
};

}  // namespace opsmith
