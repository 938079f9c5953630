#include "kernels/isa.h"

bool qops::kernels::processor_has(Isa isa) { return isa != Isa::kNeonDot; }
