// One call of an operator, as its wrapper sees it. For generated code.
#pragma once

#include <ATen/core/List.h>
#include <c10/core/DeviceGuard.h>

#include "opsmith/visit.h"

namespace opsmith {

struct NamedTensor {
  const char* name;
  const c10::TensorImpl* impl;
};

class Call {
 public:
  // After the operator's name come the name and value of each argument with tensors.
  template <class... NamesAndValues>
  explicit Call(const char* op, const NamesAndValues&... arguments) : op_(op) {
    collect(arguments...);
  }

  const char* op() const { return op_; }
  c10::ArrayRef<NamedTensor> tensors() const { return tensors_; }

  void check_same_device() const;

  // Until the call ends, makes `device` current, or else the first tensor's that is
  // not the CPU.
  void guard_device(std::optional<at::Device> device = std::nullopt);

  // Refuses a tensor in a kernel's result whose quantizer was never set.
  template <class T>
  T checked(T result) const {
    visit_tensors(result, [&](const at::Tensor& t) { check_quantizer_set(t); });
    return result;
  }
  void check_quantizer_set(const at::Tensor& output) const;

 private:
  void collect() {}

  template <class T, class... Rest>
  void collect(const char* name, const T& value, const Rest&... rest) {
    visit_tensors(value, [&](const at::Tensor& tensor) {
      tensors_.push_back({name, tensor.unsafeGetTensorImpl()});
    });
    collect(rest...);
  }

  const char* op_;
  c10::SmallVector<NamedTensor, 8> tensors_;
  c10::OptionalDeviceGuard guard_;
};

}  // namespace opsmith
