// Max pooling of dense images, in either layout.
#pragma once

#include "kernels/pool/window.h"
#include "kernels/threads.h"

namespace qops::kernels {

// The outputs have the input's layout. `indices` may be null. Code is uint8_t, int8_t
// or int32_t.
template <class Code>
void max_pool(const Code* input, const Pooling& pooling, Code* out, int64_t* indices,
              const Threads& threads);

}  // namespace qops::kernels
