// The results of an operator, and the caller's tensors that they go to.
#pragma once

#include "opsmith/library.h"
#include "opsmith/quantizers.h"

namespace opsmith {

// A tensor of the caller's that an operator writes to.
struct Destination {
  // To be made before the call takes any views of its arguments.
  Destination(const char* op, const Parameter& argument, const Tensor& tensor,
              Write write);

  // Raises unless it can hold such a result.
  void check(const TensorSpec& spec) const;
  // Raises if the quantizer of `value` would change what other tensors read.
  void check_quantizer(const Tensor& value) const;
  void copy_from(const Tensor& value) const;

  const char* op;
  const char* name;
  const Tensor* tensor;
  Write write;
  bool is_shared;
};

using Destinations = SmallVector<Destination, 2>;

// Raises if two of them share an element. Those that only interleave are written
// through copies.
void check_distinct(const Destinations& destinations);

// Refuses a kernel's result whose quantizer was never set.
void check_quantizer_set(const char* op, const Tensor& result);

// The kernel always fills a tensor with the layout that the meta function chose and
// that no input overlaps. It is the caller's own where possible.
class Output {
 public:
  Output(const char* op, const TensorSpec& spec, const Quantization& quantization,
         const Destination* destination = nullptr, bool is_clear_of_inputs = false);

  const Tensor& for_kernel() const { return codes_ ? *codes_ : *result_; }

  // After the kernel has run: `check` on every output, then `deliver` on each.
  void check() const;
  Tensor deliver();

 private:
  const char* op_;
  const Destination* destination_;
  bool needs_copy_ = false;
  std::optional<Tensor> result_;
  // Of a quantized result whose quantizer is already known.
  std::optional<Tensor> codes_;
};

}  // namespace opsmith
