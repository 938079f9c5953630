// The outputs of structured operators, and of forms derived by `autogen`. For
// generated code.
#pragma once

#include "opsmith/call.h"
#include "opsmith/destination.h"

namespace opsmith {

// The kernel always fills a tensor with the layout that the meta function chose and
// that no input overlaps. It is the caller's own where possible.
class Output {
 public:
  Output(const Call& call, const TensorSpec& spec);
  Output(const Call& call, const TensorSpec& spec, const Destination& destination);

  const Tensor& for_kernel() const { return filled_; }
  Tensor finish();

 private:
  const Call& call_;
  Tensor filled_;
  std::optional<Destination> copy_to_;
};

void check_distinct(const Call& call, std::initializer_list<std::string_view> names);

void deliver(const Call& call, const char* name, const Tensor& destination, Write write,
             const Tensor& value);
void deliver(const Call& call, const char* name,
             const std::vector<Tensor>& destinations, Write write,
             const std::vector<Tensor>& values);

Tensor copy_of(const Tensor& tensor);
std::vector<Tensor> copy_of(const std::vector<Tensor>& tensors);

}  // namespace opsmith
