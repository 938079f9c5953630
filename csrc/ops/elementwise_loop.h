// Runs a kernel for contiguous runs over whole tensors, on several threads.
#pragma once

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>

#include "kernels/strided.h"

namespace qops {

inline kernels::Geometry geometry(const at::Tensor& tensor) {
  return {{tensor.sizes().data(), tensor.sizes().size()},
          {tensor.strides().data(), tensor.strides().size()}};
}

// Calls `kernel(inputs..., out, count)`. The inputs broadcast to `out`, which is dense.
template <class Out, class... In, class Kernel, class... Tensors>
void for_each_element(const Kernel& kernel, const at::Tensor& out,
                      const Tensors&... inputs) {
  // About 10 microseconds of work: less is not worth waking a thread for.
  constexpr int64_t kGrain = 1 << 16;
  if (out.numel() == 0) {
    return;
  }
  Out* const results = out.mutable_data_ptr<Out>();
  const auto run = [&](int64_t first, int64_t count, const In*... values) {
    kernel(values..., results + first, count);
  };
  const auto loop = [&](const kernels::StridedInput<In>&... readers) {
    at::parallel_for(0, out.numel(), kGrain, [&](int64_t begin, int64_t end) {
      kernels::for_each_run(begin, end, run, readers...);
    });
  };
  loop(kernels::StridedInput<In>(inputs.template const_data_ptr<In>(), geometry(inputs),
                                 geometry(out))...);
}

}  // namespace qops
