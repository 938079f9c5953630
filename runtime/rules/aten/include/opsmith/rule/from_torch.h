// torch's numbers, which may be symbolic, as those of the rule that is running.
#pragma once

#include "opsmith/rule/numbers.h"
#include "opsmith/types.h"

namespace opsmith::rule {

Int from_torch(const c10::SymInt& value);
Float from_torch(const c10::SymFloat& value);
Bool from_torch(const c10::SymBool& value);

}  // namespace opsmith::rule
