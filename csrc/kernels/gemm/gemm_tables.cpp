#include "kernels/gemm/gemm_tables.h"

#include "kernels/isa.h"

namespace qops::kernels {

GemmTables active_gemm_tables() {
  switch (active_isa()) {
#ifdef QOPS_X86
    case Isa::kAvx2:
      return {avx2::kMultiply, avx2::kStages};
#endif
    default:
      return {portable::kMultiply, portable::kStages};
  }
}

}  // namespace qops::kernels
