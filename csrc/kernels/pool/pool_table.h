// What each instruction set provides for max pooling.
#pragma once

#include <cstdint>
#include <tuple>

#include "opsmith/instruction_sets.h"

namespace qops::kernels {

// Several runs of outputs, each the elementwise maximum of some runs of inputs:
//
//   out[r * out_step + i] = max over t of input[r * input_step + offsets[t] + i]
template <class Code>
struct Sweep {
  const Code* input;
  const int64_t* offsets;
  int64_t taps;  // at least 1
  int64_t length;
  int64_t runs;
  int64_t input_step;
  int64_t out_step;
  Code* out;
};

// With t the first tap that has the maximum:
//
//   indices[r * out_step + i] = origin + positions[t] + r * run_step + i * item_step
struct SweepIndices {
  const int64_t* positions;
  int64_t origin;
  int64_t run_step;
  int64_t item_step;
  int64_t* indices;
};

// out[r * out_step + i] = input[r * input_step + i * stride]
template <class Code>
struct Gather {
  const Code* input;
  int64_t stride;
  int64_t length;
  int64_t runs;
  int64_t input_step;
  int64_t out_step;
  Code* out;
};

template <class Code>
struct PoolKernels {
  void (*maximum)(const Sweep<Code>& sweep);
  void (*maximum_with_indices)(const Sweep<Code>& sweep, const SweepIndices& indices);
  void (*gather)(const Gather<Code>& gather);
};

using PoolTable =
    std::tuple<PoolKernels<uint8_t>, PoolKernels<int8_t>, PoolKernels<int32_t>>;

OPSMITH_DECLARE_TABLES(PoolTable, kPool)

}  // namespace qops::kernels
