#include "opsmith/instruction_sets.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace opsmith {
namespace {

bool can_run(Isa isa) {
  return isa == Isa::portable || (can_run(base_of(isa)) && processor_has(isa));
}

}  // namespace

Isa choose_isa(const char* variable) {
  const char* const value = std::getenv(variable);
  const std::string forced = value ? value : "";
  std::string present;
  for (size_t index = 0; index < kInstructionSets.size(); ++index) {
    const auto isa = static_cast<Isa>(index);
    if (!can_run(isa)) {
      continue;
    }
    if (forced.empty() || forced == name_of(isa)) {
      return isa;
    }
    present += (present.empty() ? "" : ", ") + std::string(name_of(isa));
  }
  throw std::runtime_error(variable + (" is '" + forced) +
                           "', but this processor can use only: " + present);
}

}  // namespace opsmith
