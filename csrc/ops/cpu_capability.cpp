#include "qops/native/cpu_capability.h"

#include "kernels/isa.h"

namespace qops::native {

std::string cpu_capability() {
  return std::string(opsmith::name_of(kernels::active_isa()));
}

}  // namespace qops::native
