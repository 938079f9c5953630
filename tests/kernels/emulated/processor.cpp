#include "opsmith/instruction_sets.h"

bool opsmith::processor_has(Isa isa) { return isa != Isa::neon_dot; }
