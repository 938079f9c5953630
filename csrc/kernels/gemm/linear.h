// out = input * weight^T + bias, on contiguous rows. No result depends on the other
// rows or on the number of threads.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/affine.h"
#include "kernels/gemm/activations.h"
#include "kernels/gemm/packed_weight.h"
#include "kernels/threads.h"

namespace qops::kernels {

// From floats to floats, through an int8 or an fp16 weight. It allocates only when it
// is made, so that a time loop can call it at every step.
class DynamicLinear {
 public:
  // `reduce_range` has no effect on an fp16 weight.
  DynamicLinear(const PackedWeight& weight, int64_t most_rows, bool reduce_range,
                Threads threads);

  void operator()(const float* input, int64_t rows, float* out);

 private:
  void run_int8(ActivationBlock& block, const float* input, Span rows, Span channels,
                float* out) const;
  void run_fp16(const float* input, Span rows, Span channels, float* out) const;

  PackedWeight weight_;
  Threads threads_;
  GemmTables tables_;
  std::vector<ActivationBlock> blocks_;  // one for each task
};

struct StaticParameters {
  Affine input;
  Affine out;
  bool is_signed;  // whether the bytes of both are int8
  bool relu;
};

// From codes to codes, through an int8 weight.
void static_linear(const uint8_t* input, int64_t rows, const PackedWeight& weight,
                   const StaticParameters& parameters, uint8_t* out, Threads threads);

}  // namespace qops::kernels
