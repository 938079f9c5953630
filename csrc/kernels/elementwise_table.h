// What each instruction set provides for elementwise operators. Every function
// works on contiguous runs of any length, and `out` may be one of the inputs.
#pragma once

#include <cstdint>
#include <tuple>

#include "kernels/sum.h"
#include "opsmith/instruction_sets.h"

namespace qops::kernels {

template <class Code>
struct ElementwiseKernels {
  void (*quantize)(const float* values, AffineFor<Code> to, Code* out, int64_t count);
  void (*dequantize)(const Code* codes, Affine from, float* out, int64_t count);
  // With 8-bit codes, only for the scales that Adder lets through: no sum overflows.
  void (*add)(const Code* a, const Code* b, const Sum& sum, Code* out, int64_t count);

  // Per channel: a run within one channel, and runs with parameters for each element.
  void (*dequantize_exactly)(const Code* codes, ExactAffine from, float* out,
                             int64_t count);
  void (*quantize_each)(const float* values, const RealFor<Code>* inverse_scales,
                        const int32_t* zero_points, Code* out, int64_t count);
  void (*dequantize_each)(const Code* codes, const double* scales,
                          const int32_t* zero_points, float* out, int64_t count);
};

// float16, held in a uint16_t, to float32.
using WidenHalves = void (*)(const uint16_t* halves, float* out, int64_t count);

using ElementwiseTable =
    std::tuple<ElementwiseKernels<uint8_t>, ElementwiseKernels<int8_t>,
               ElementwiseKernels<int32_t>, WidenHalves>;

OPSMITH_DECLARE_TABLES(ElementwiseTable, kElementwise)

}  // namespace qops::kernels
