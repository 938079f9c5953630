// Lends torch's intra-op threads to a driver.
#pragma once

#include "kernels/threads.h"
#include "opsmith/parallel.h"

namespace qops {

inline kernels::Threads torch_threads() {
  const auto run = [](int64_t tasks, const kernels::Threads::Task& task) {
    opsmith::parallel_for(0, tasks, 1, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        task(index);
      }
    });
  };
  return {at::in_parallel_region() ? 1 : at::get_num_threads(), run};
}

}  // namespace qops
