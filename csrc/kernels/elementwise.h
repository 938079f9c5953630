// Chooses the elementwise kernels for this processor and these parameters.
#pragma once

#include "kernels/elementwise_table.h"

namespace qops::kernels {

const ElementwiseTable& elementwise_table();

template <class Code>
const ElementwiseKernels<Code>& elementwise() {
  return std::get<ElementwiseKernels<Code>>(elementwise_table());
}

// The table's kernel for 8-bit codes is in float32, and not always accurate enough.
template <class Code>
class Adder {
 public:
  explicit Adder(const Sum& sum) : sum_(sum) {
    if (sizeof(Code) > 1 || !sum.bytes_need_float64) {
      kernel_ = elementwise<Code>().add;
    }
  }

  void operator()(const Code* a, const Code* b, Code* out, int64_t count) const {
    if (kernel_) {
      return kernel_(a, b, sum_, out, count);
    }
    for (int64_t i = 0; i < count; ++i) {
      out[i] = sum_.in_float64(a[i], b[i]);
    }
  }

 private:
  Sum sum_;
  decltype(ElementwiseKernels<Code>::add) kernel_ = nullptr;
};

}  // namespace qops::kernels
