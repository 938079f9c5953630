// Evaluates a formula on intervals, to bound how far Single can be from the real value.
// Wherever Single could overflow, leave a function's domain or take the wrong branch,
// the bound is infinite.
#pragma once

#include <algorithm>
#include <cmath>

namespace opsmith::pointwise {

// The real value is from `low` to `high`, and float32's is within `error` of it.
struct Bounds {
  double low;
  double high;
  double error;

  static constexpr double kRounding = 0x1p-24;
  static constexpr Bounds unknown() { return {-1, 1, HUGE_VAL}; }

  double size() const { return std::max(-low, high); }
  bool is_known() const { return error < HUGE_VAL; }

  // After an operation that rounds, or is off by `relative` and `absolute`.
  static Bounds rounded(double a, double b, double error, double relative = kRounding,
                        double absolute = 1e-37) {
    Bounds result{std::min(a, b), std::max(a, b), error};
    result.error += (result.size() + error) * relative + absolute;
    return result.size() + result.error < 1e30 ? result : unknown();
  }

  friend Bounds operator-(Bounds x) { return {-x.high, -x.low, x.error}; }
  friend Bounds operator-(Bounds a, Bounds b) { return a + -b; }

  friend Bounds operator+(Bounds a, Bounds b) {
    return rounded(a.low + b.low, a.high + b.high, a.error + b.error);
  }

  friend Bounds operator*(Bounds a, Bounds b) {
    const auto [low, high] =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return rounded(low, high, a.error * (b.size() + b.error) + b.error * a.size());
  }

  friend Bounds operator/(Bounds a, Bounds b) {
    const double nearest = std::max(b.low, -b.high) - b.error;
    if (!(nearest > 1e-30)) {
      return unknown();
    }
    return a * Bounds{1 / b.high, 1 / b.low, b.error / (nearest * nearest)};
  }
};

struct Estimate {
  using Real = Bounds;

  // Whether float32 is sure to decide a test as the real numbers do.
  struct Test {
    bool is_reliable;
  };

  static Bounds constant(double x) {
    const bool fits = std::abs(x) < 1e30;
    return fits ? Bounds{x, x, std::abs(x - static_cast<float>(x))} : Bounds::unknown();
  }

  static Bounds min(Bounds a, Bounds b) { return -max(-a, -b); }

  static Bounds max(Bounds a, Bounds b) {
    return {std::max(a.low, b.low), std::max(a.high, b.high),
            std::max(a.error, b.error)};
  }

  static Bounds abs(Bounds x) {
    return {std::max({x.low, -x.high, 0.0}), x.size(), x.error};
  }

  static Bounds sqrt(Bounds x) {
    const double least = x.low - x.error;
    return least > 1e-30 ? Bounds::rounded(std::sqrt(x.low), std::sqrt(x.high),
                                           x.error / (2 * std::sqrt(least)))
                         : Bounds::unknown();
  }

  static Bounds exp(Bounds x) {
    const double slope = std::exp(x.high + x.error);
    return Bounds::rounded(std::exp(x.low), std::exp(x.high), slope * x.error,
                           kFunction);
  }

  static Bounds log(Bounds x) {
    const double least = x.low - x.error;
    return least > 1e-30 ? Bounds::rounded(std::log(x.low), std::log(x.high),
                                           x.error / least, kFunction, kFunction)
                         : Bounds::unknown();
  }

  static Bounds tanh(Bounds x) {
    return rising(x, 1, [](double v) { return std::tanh(v); });
  }
  static Bounds erf(Bounds x) {
    return rising(x, 1.13, [](double v) { return std::erf(v); });
  }

  static Bounds sigmoid(Bounds x) {
    return rising(x, 0.25, [](double v) { return 1 / (1 + std::exp(-v)); });
  }

  static Test less(Bounds a, Bounds b) { return {a.error == 0 && b.error == 0}; }
  static Test less_equal(Bounds a, Bounds b) { return less(a, b); }
  static Test equal(Bounds a, Bounds b) { return less(a, b); }
  static Test negation(Test a) { return a; }
  static Test both(Test a, Test b) { return {a.is_reliable && b.is_reliable}; }
  static Test either(Test a, Test b) { return both(a, b); }

  static Bounds select(Test test, Bounds a, Bounds b) {
    const Bounds hull{std::min(a.low, b.low), std::max(a.high, b.high),
                      std::max(a.error, b.error)};
    return test.is_reliable ? hull : Bounds::unknown();
  }

 private:
  // No function of Single is further off than this: relatively for exp, absolutely for
  // tanh, erf and sigmoid, and in the sum of the two for log.
  static constexpr double kFunction = 1e-6;

  static Bounds rising(Bounds x, double steepest, double (*function)(double)) {
    return Bounds::rounded(function(x.low), function(x.high), steepest * x.error, 0,
                           kFunction);
  }
};

}  // namespace opsmith::pointwise
