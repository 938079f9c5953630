// The stream that a CUDA kernel should run on. It needs no CUDA header.
#pragma once

#include "opsmith/types.h"

struct CUstream_st;

// libtorch_cuda has it; torch's headers declare it only under USE_CUDA.
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream);

namespace opsmith {

// The current stream of the tensor's device, as a `cudaStream_t`.
inline CUstream_st* current_cuda_stream(const Tensor& tensor) {
  void* stream = nullptr;
  OPSMITH_CHECK(
      aoti_torch_get_current_cuda_stream(tensor.device().index(), &stream) == 0,
      "torch has no current CUDA stream for this tensor");
  return static_cast<CUstream_st*>(stream);
}

}  // namespace opsmith
