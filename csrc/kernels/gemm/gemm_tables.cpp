#include "kernels/gemm/gemm_tables.h"

#include "kernels/isa.h"

namespace qops::kernels {

GemmTables active_gemm_tables() {
  return {QOPS_ACTIVE_TABLE(kMultiply), QOPS_ACTIVE_TABLE(kStages)};
}

}  // namespace qops::kernels
