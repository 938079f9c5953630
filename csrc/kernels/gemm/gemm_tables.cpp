#include "kernels/gemm/gemm_tables.h"

#include "kernels/isa.h"

namespace qops::kernels {
namespace {

MultiplyTable active_microkernels() {
#if defined(QOPS_X86)
  if (active_isa() == Isa::kAvxVnni) {
    const Int8Microkernel& any = avx_vnni::kDotProduct;
    return {any, any, any, avx2::kMultiply.fp16};
  }
#elif defined(QOPS_ARM)
  if (active_isa() == Isa::kNeonDot) {
    return neon_dot::kMultiply;
  }
#endif
  return QOPS_WIDEST_TABLE(kMultiply);
}

}  // namespace

const GemmTables& active_gemm_tables() {
  static const GemmTables tables{active_microkernels(), QOPS_WIDEST_TABLE(kStages)};
  return tables;
}

}  // namespace qops::kernels
