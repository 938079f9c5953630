#include "kernels/elementwise.h"

#include "kernels/isa.h"

namespace qops::kernels {

const ElementwiseTable& elementwise_table() { return QOPS_ACTIVE_TABLE(kElementwise); }

}  // namespace qops::kernels
