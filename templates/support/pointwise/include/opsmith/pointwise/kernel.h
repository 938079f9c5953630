// The CPU kernel of a `pointwise:` operator. For generated code.
#pragma once

#include "opsmith/pointwise/estimate.h"
#include "opsmith/pointwise/portable.h"
#include "opsmith/types.h"

namespace opsmith::pointwise {

struct Operand {
  const Tensor& codes;
  double scale;
  int64_t zero_point;
};

template <class Code>
struct Loops {
  void (*portable)(const Run<Code>&) = nullptr;
  void (*avx2)(const Run<Code>&) = nullptr;
};

// A formula in each arithmetic. The loops over tensors are compiled once, for all.
struct Compiled {
  // Replaces the first of the `columns`, one for each tensor, with the results.
  void (*exact)(double* const* columns, const double* scalars, int64_t count);
  Bounds (*estimate)(const Bounds* tensors, const Bounds* scalars) = nullptr;
  std::tuple<Loops<uint8_t>, Loops<int8_t>> loops = {};
};

// A scalar argument, as formulas take it.
template <class Number>
double real(const Number& value) {
  if constexpr (std::is_arithmetic_v<Number>) {
    return static_cast<double>(value);
  } else {
    return value.toDouble();
  }
}

// `variable` names the environment variable that can force the portable loops.
bool can_use_avx2(const char* variable);

void run(const Compiled& formula, bool use_avx2, std::initializer_list<Operand> inputs,
         std::initializer_list<double> scalars, const Operand& out);

template <class Formula>
void evaluate_exactly(double* const* columns, const double* scalars, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    double values[Formula::kTensors];
    for (int t = 0; t < Formula::kTensors; ++t) {
      values[t] = columns[t][i];
    }
    columns[0][i] = Formula::template apply<Exact<double>>(values, scalars);
  }
}

template <class Formula>
constexpr Compiled compiled() {
  if constexpr (Formula::kTensors == 1) {
    return {evaluate_exactly<Formula>};
  } else {
    return {evaluate_exactly<Formula>,
            Formula::template apply<Estimate>,
            {{run_portable<Formula, uint8_t>, Formula::avx2},
             {run_portable<Formula, int8_t>, Formula::avx2}}};
  }
}

template <class Formula>
void run(const char* variable, std::initializer_list<Operand> inputs,
         std::initializer_list<double> scalars, const Operand& out) {
  static constexpr Compiled kFormula = compiled<Formula>();
  static const bool use_avx2 = can_use_avx2(variable);
  run(kFormula, use_avx2, inputs, scalars, out);
}

}  // namespace opsmith::pointwise
