#include "qops/native/cpu_capability.h"

#include "kernels/isa.h"

namespace qops::native {

std::string cpu_capability() {
  return std::string(kernels::isa_name(kernels::active_isa()));
}

}  // namespace qops::native
