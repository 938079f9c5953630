// Max pooling for large windows: each is read where it lies, with no memory of its own.
#pragma once

#include "kernels/pool/window.h"
#include "kernels/threads.h"

namespace qops::kernels {

// Whether scanning is to be preferred to sweeps, which keep a table of a window's taps.
bool suits_scanning(const Pooling& pooling);

// As max_pool, for any pooling.
template <class Code>
void scan_windows(const Code* input, const Pooling& pooling, Code* out,
                  int64_t* indices, const Threads& threads);

}  // namespace qops::kernels
