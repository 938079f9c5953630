#include "kernels/elementwise.h"

#include "kernels/isa.h"

namespace qops::kernels {

const ElementwiseTable& elementwise_table() {
  return OPSMITH_TABLE(active_isa(), kElementwise);
}

}  // namespace qops::kernels
