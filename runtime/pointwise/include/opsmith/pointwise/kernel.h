// The kernels of a `pointwise:` operator. For generated code.
#pragma once

#include "opsmith/function.h"
#include "opsmith/pointwise/estimate.h"
#include "opsmith/pointwise/portable.h"
#include "opsmith/pointwise/table.h"

namespace opsmith::pointwise {

struct CudaJob;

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

struct Job {
  Job(const Compiled& formula, const Invocation& invocation);

  const Compiled& formula;
  SmallVector<Operand, 4> inputs;
  SmallVector<double, 4> scalars;
  Operand out;
};

// For one 8-bit input. It lasts until this thread's next call.
const Table& table_for(const Job& job);

// For several 8-bit inputs: whether float32 is sure to be accurate enough.
bool is_single_enough(const Job& job);

void run(const Job& job);
void run_on_cuda(const Job& job, void (*evaluate)(const CudaJob&));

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
constexpr Compiled without_loops() {
  if constexpr (Formula::kTensors == 1) {
    return {evaluate_exactly<Formula>};
  } else {
    return {evaluate_exactly<Formula>, Formula::template apply<Estimate>};
  }
}

template <class Formula>
constexpr Compiled compiled() {
  Compiled formula = without_loops<Formula>();
  if constexpr (Formula::kTensors > 1) {
    formula.loops = {{run_portable<Formula, uint8_t>, Formula::avx2},
                     {run_portable<Formula, int8_t>, Formula::avx2}};
  }
  return formula;
}

template <class Formula>
void on_cpu(Invocation& invocation) {
  static constexpr Compiled kFormula = compiled<Formula>();
  run(Job(kFormula, invocation));
}

template <class Formula>
void on_cuda(Invocation& invocation) {
  static constexpr Compiled kFormula = without_loops<Formula>();
  run_on_cuda(Job(kFormula, invocation), Formula::cuda);
}

}  // namespace opsmith::pointwise
