// The names that the rest of the runtime has for this ABI's dispatcher.
#pragma once

#include <c10/core/DispatchKey.h>

#include "opsmith/types.h"

namespace c10 {
struct IValue;
}

namespace opsmith {

using Value = c10::IValue;
using Key = c10::DispatchKey;

// A size that depends on the data. Only Python can make one for a fake tensor, so the
// bindings set this hook.
using SizeMaker = c10::SymInt (*)(const at::Tensor& fake, int64_t min, int64_t max);
OPSMITH_HIDDEN inline SizeMaker make_dynamic_size = nullptr;

}  // namespace opsmith
