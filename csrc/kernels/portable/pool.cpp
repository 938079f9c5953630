#include "kernels/pool/sweeps.h"

namespace qops::kernels::portable {
namespace {

// Every 64-bit processor has vectors of 16 bytes.
template <class Code, class Narrow = Sweeps<Code, 16>>
constexpr PoolKernels<Code> kKernels{Narrow::maximum, Narrow::maximum_with_indices,
                                     Narrow::gather};

}  // namespace

constinit const PoolTable kPool{kKernels<uint8_t>, kKernels<int8_t>, kKernels<int32_t>};

}  // namespace qops::kernels::portable
