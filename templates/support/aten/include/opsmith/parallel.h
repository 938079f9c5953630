// `parallel_for(begin, end, grain, function)`, on torch's threads.
#pragma once

#include <ATen/Parallel.h>

namespace opsmith {

using at::parallel_for;

}  // namespace opsmith
