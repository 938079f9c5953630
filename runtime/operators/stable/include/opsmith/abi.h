// The names that the rest of the runtime has for this ABI's dispatcher.
#pragma once

#include "opsmith/types.h"

#define OPSMITH_STABLE_KEYS(each)                                                 \
  each(CPU) each(CUDA) each(HIP) each(XPU) each(MPS) each(MTIA) each(PrivateUse1) \
      each(Meta) each(CompositeImplicitAutograd) each(CompositeExplicitAutograd)

namespace opsmith {

class Value;

#define OPSMITH_ENUMERATOR(name) name,
enum class Key { OPSMITH_STABLE_KEYS(OPSMITH_ENUMERATOR) };
#undef OPSMITH_ENUMERATOR

}  // namespace opsmith
