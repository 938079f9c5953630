#include "kernels/elementwise.h"

#include "kernels/isa.h"

namespace qops::kernels {

const ElementwiseTable& elementwise_table() {
  [[maybe_unused]] const Isa isa = active_isa();
#ifdef QOPS_X86
  if (isa == Isa::kAvx2) {
    return avx2::kElementwise;
  }
#endif
  return portable::kElementwise;
}

}  // namespace qops::kernels
