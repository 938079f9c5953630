#include "kernels/isa.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace qops::kernels {
namespace {

struct Candidate {
  Isa isa;
  std::string_view name;
};

constexpr Candidate kBestFirst[] = {
    {Isa::kAvx512Vnni, "avx512_vnni"},
    {Isa::kAvxVnni, "avx_vnni"},
    {Isa::kAvx2, "avx2"},
    {Isa::kNeonDot, "neon_dot"},
    {Isa::kPortable, "portable"},
};

Isa choose() {
  const char* variable = std::getenv("QOPS_ISA");
  const std::string forced = variable ? variable : "";
  std::string present;
  for (const Candidate& candidate : kBestFirst) {
    if (!processor_has(candidate.isa)) {
      continue;
    }
    if (forced.empty() || forced == candidate.name) {
      return candidate.isa;
    }
    present += (present.empty() ? "" : ", ") + std::string(candidate.name);
  }
  throw std::runtime_error("QOPS_ISA is '" + forced +
                           "', but this processor can use only: " + present);
}

}  // namespace

Isa active_isa() {
  static const Isa isa = choose();
  return isa;
}

std::string_view isa_name(Isa isa) {
  for (const Candidate& candidate : kBestFirst) {
    if (candidate.isa == isa) {
      return candidate.name;
    }
  }
  return "";
}

}  // namespace qops::kernels
