// The sum of two codes, one element at a time.
#pragma once

#include <algorithm>

#include "kernels/affine.h"

namespace qops::kernels {

struct AddParameters {
  Affine a;
  Affine b;
  Affine out;
  bool relu;
};

struct Sum {
  Sum(ExactAffine a, ExactAffine b, ExactAffine out, bool relu)
      : narrow{a.narrowed(), b.narrowed(), out.narrowed(), relu},
        a_ratio(a.scale / out.scale),
        b_ratio(b.scale / out.scale) {
    // When the two terms cancel, float32 leaves an error of up to 255 * 2^-23 times
    // the sum of the ratios; below this limit that is under 0.01 of a code.
    const bool is_precise = a_ratio + b_ratio <= 256;
    const bool is_in_range =
        std::max(a.scale, b.scale) < 1e35 && out.scale < 1e35 && out.scale > 1e-30;
    bytes_need_float64 = !is_precise || !is_in_range;
  }

  // As 32-bit codes always are.
  template <class Code>
  OPSMITH_ELEMENT Code in_float64(Code a, Code b) const {
    const double sum = (int64_t{a} - narrow.a.zero_point) * a_ratio +
                       (int64_t{b} - narrow.b.zero_point) * b_ratio;
    return nearest_code<Code>(narrow.relu && sum < 0 ? 0 : sum, narrow.out.zero_point);
  }

  AddParameters narrow;
  double a_ratio;
  double b_ratio;
  // Whether float32 could take an 8-bit code more than 0.51 from the real sum.
  bool bytes_need_float64;
};

}  // namespace qops::kernels
