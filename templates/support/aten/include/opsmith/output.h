// The outputs of structured operators, and of forms derived by `autogen`. For
// generated code.
#pragma once

#include "opsmith/call.h"
#include "opsmith/destination.h"
#include "opsmith/quantizers.h"

namespace opsmith {

// The kernel always fills a tensor with the layout that the meta function chose and
// that no input overlaps. It is the caller's own where possible.
class Output {
 public:
  Output(const Call& call, const TensorSpec& spec, const Quantization& quantization);
  Output(const Call& call, const TensorSpec& spec, const Quantization& quantization,
         const Destination& destination);

  const at::Tensor& for_kernel() const { return for_kernel_; }

  // After the kernel has run: verifies the quantizer and delivers the result.
  at::Tensor finish();

 private:
  void prepare(const TensorSpec& spec, const Quantization& quantization,
               const at::Tensor& memory);

  const Call& call_;
  std::optional<Destination> destination_;
  bool needs_copy_ = false;
  at::Tensor result_;
  at::Tensor for_kernel_;
};

// The results of a fake, for an operator whose kernel allocates its own.
at::Tensor allocate(const Call& call, const TensorSpec& spec);
std::optional<at::Tensor> allocate(const Call& call,
                                   const std::optional<TensorSpec>& spec);
std::vector<at::Tensor> allocate(const Call& call, const TensorSpecs& specs);

void check_distinct(const Call& call, std::initializer_list<std::string_view> names);

void deliver(const Call& call, const char* name, const at::Tensor& destination,
             Write write, const at::Tensor& value);
void deliver(const Call& call, const char* name, at::TensorList destinations,
             Write write, at::TensorList values);

inline at::Tensor copy_of(const at::Tensor& tensor) { return tensor.clone(); }
std::vector<at::Tensor> copy_of(at::TensorList tensors);

}  // namespace opsmith
