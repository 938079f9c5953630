// What the CUDA kernel of a `pointwise:` operator is given. Free of torch and CUDA.
#pragma once

#include <span>

#include "opsmith/cuda/operands.h"
#include "opsmith/pointwise/table.h"

namespace opsmith::pointwise {

struct CudaInput {
  cuda::Input codes;
  double scale;
  int64_t zero_point;
};

struct CudaJob {
  cuda::CodeType type;
  std::span<const CudaInput> inputs;
  const double* scalars;
  cuda::Output out;
  double scale;
  int64_t zero_point;
  // Whether float32 is accurate enough. Only for several 8-bit inputs.
  bool is_single;
};

void look_up_on_cuda(const Table& table, const cuda::Input& in,
                     const cuda::Output& out);

}  // namespace opsmith::pointwise
