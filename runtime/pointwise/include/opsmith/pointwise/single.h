// float32 arithmetic without branches. `Lanes` is one float or a vector of them, and
// both give the same bits. estimate.h states how accurate each function is, and on
// which inputs.
#pragma once

#include "opsmith/pointwise/math.h"

namespace opsmith::pointwise {

template <class Lanes>
struct Single : Lanes {
  using Real = typename Lanes::Real;
  using Lanes::abs, Lanes::constant, Lanes::less, Lanes::max, Lanes::min, Lanes::select;

  // x = n ln 2 + r with |r| <= ln 2 / 2, and a Taylor series for e^r.
  OPSMITH_ELEMENT static Real exp(Real x) {
    x = min(max(x, constant(-87)), constant(87));
    const Real n = Lanes::nearest(x * constant(1.4426950408889634));
    // ln 2 in two parts, of which the first multiplies any such n exactly.
    const Real r = x - n * constant(0.693359375) + n * constant(2.1219444005469e-4);
    const Real series =
        polynomial(r, 1.0, 1.0, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0);
    return series * Lanes::power_of_two(n);
  }

  // x = m 2^e with m near 1, and ln m = 2 artanh((m - 1) / (m + 1)).
  OPSMITH_ELEMENT static Real log(Real x) {
    const Real e = Lanes::exponent(x * constant(1.4142135623730951));
    const Real m = x * Lanes::power_of_two(-e);
    const Real s = (m - constant(1)) / (m + constant(1));
    const Real series = polynomial(s * s, 2.0, 2 / 3.0, 2 / 5.0, 2 / 7.0, 2 / 9.0);
    return s * series + e * constant(0.6931471805599453);
  }

  OPSMITH_ELEMENT static Real sigmoid(Real x) {
    return constant(1) / (constant(1) + exp(-x));
  }
  OPSMITH_ELEMENT static Real tanh(Real x) {
    return constant(2) * sigmoid(x + x) - constant(1);
  }

  // Abramowitz and Stegun, Handbook of Mathematical Functions, 7.1.26.
  OPSMITH_ELEMENT static Real erf(Real x) {
    const Real size = min(abs(x), constant(6));
    const Real t = constant(1) / (constant(1) + constant(0.3275911) * size);
    const Real series = polynomial(t, 0.254829592, -0.284496736, 1.421413741,
                                   -1.453152027, 1.061405429);
    const Real positive = constant(1) - t * series * exp(-size * size);
    return select(less(x, constant(0)), -positive, positive);
  }

 private:
  template <class... Higher>
  OPSMITH_ELEMENT static Real polynomial(Real x, double lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return constant(lowest);
    } else {
      return constant(lowest) + x * polynomial(x, higher...);
    }
  }
};

}  // namespace opsmith::pointwise
