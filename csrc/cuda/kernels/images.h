// Pooling and padding of dense images.
#pragma once

#include "kernels/pool/window.h"
#include "kernels/reflection.h"
#include "opsmith/cuda/operands.h"

namespace qops::cuda {

// `indices` is null, or laid out as `out`.
void max_pool(opsmith::cuda::CodeType type, const void* input,
              const kernels::Pooling& pooling, const opsmith::cuda::Output& out,
              int64_t* indices);

void reflect(const void* input, const kernels::Reflection& reflection,
             const opsmith::cuda::Output& out);

}  // namespace qops::cuda
