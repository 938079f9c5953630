// Chooses the elementwise kernels for this processor and these parameters.
#pragma once

#include <algorithm>

#include "kernels/elementwise_table.h"

namespace qops::kernels {

const ElementwiseTable& elementwise_table();

template <class Code>
const ElementwiseKernels<Code>& elementwise() {
  return std::get<ElementwiseKernels<Code>>(elementwise_table());
}

// Uses the float32 kernel, except for 8-bit codes with scales that would take it more
// than 0.51 of a code from the real sum.
template <class Code>
class Adder {
 public:
  Adder(ExactAffine a, ExactAffine b, ExactAffine out, bool relu)
      : narrow_{a.narrowed(), b.narrowed(), out.narrowed(), relu},
        a_ratio_(a.scale / out.scale),
        b_ratio_(b.scale / out.scale) {
    // When the two terms cancel, float32 leaves an error of up to 255 * 2^-23 times
    // the sum of the ratios; below this limit that is under 0.01 of a code.
    const bool is_precise = a_ratio_ + b_ratio_ <= 256;
    const bool is_in_range =
        std::max(a.scale, b.scale) < 1e35 && out.scale < 1e35 && out.scale > 1e-30;
    if (sizeof(Code) > 1 || (is_precise && is_in_range)) {
      kernel_ = elementwise<Code>().add;
    }
  }

  void operator()(const Code* a, const Code* b, Code* out, int64_t count) const {
    if (kernel_) {
      return kernel_(a, b, narrow_, out, count);
    }
    for (int64_t i = 0; i < count; ++i) {
      const double sum = (int64_t{a[i]} - narrow_.a.zero_point) * a_ratio_ +
                         (int64_t{b[i]} - narrow_.b.zero_point) * b_ratio_;
      out[i] =
          nearest_code<Code>(narrow_.relu && sum < 0 ? 0 : sum, narrow_.out.zero_point);
    }
  }

 private:
  AddParameters narrow_;
  double a_ratio_;
  double b_ratio_;
  decltype(ElementwiseKernels<Code>::add) kernel_ = nullptr;
};

}  // namespace qops::kernels
