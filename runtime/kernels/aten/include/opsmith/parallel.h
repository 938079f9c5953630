// `parallel_for(begin, end, grain, function)`, on torch's threads.
#pragma once

#include <ATen/Parallel.h>

#if defined(__clang__) && defined(__linux__)
#include <torch/csrc/stable/c/shim.h>

#include <exception>
#include <mutex>
#endif

namespace opsmith {

#if defined(__clang__) && defined(__linux__)

// at::parallel_for is OpenMP in a header. torch has GCC's OpenMP, for which Clang
// cannot compile, so here torch itself runs the loop.
template <class Function>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Function& function) {
  struct Loop {
    const Function& function;
    std::once_flag is_first = {};
    std::exception_ptr error = {};
  } loop{function};
  const auto run = [](int64_t first, int64_t last, void* context) {
    Loop& own = *static_cast<Loop*>(context);
    try {
      own.function(first, last);
    } catch (...) {
      std::call_once(own.is_first, [&] { own.error = std::current_exception(); });
    }
  };
  TORCH_CHECK(torch_parallel_for(begin, end, grain, run, &loop) == 0,
              "torch could not run a parallel loop");
  if (loop.error) {
    std::rethrow_exception(loop.error);
  }
}

#else

using at::parallel_for;

#endif

}  // namespace opsmith
