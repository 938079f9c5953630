#include "kernels/gemm/gemm_tables.h"

#include "kernels/isa.h"

namespace qops::kernels {

GemmTables active_gemm_tables() {
#ifdef QOPS_X86
  if (active_isa() == Isa::kAvx512Vnni) {
    return {avx512_vnni::kMultiply, avx2::kStages};
  }
#endif
  return {QOPS_ACTIVE_TABLE(kMultiply), QOPS_ACTIVE_TABLE(kStages)};
}

}  // namespace qops::kernels
