// The instruction set that kernels use, chosen once at run time.
#pragma once

#include "opsmith/instruction_sets.h"

namespace qops::kernels {

using opsmith::Isa;

inline Isa active_isa() {
  static const Isa isa = opsmith::choose_isa("QOPS_ISA");
  return isa;
}

}  // namespace qops::kernels
