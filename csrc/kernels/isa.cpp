#include "kernels/isa.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace qops::kernels {
namespace {

bool has_avx2() {
#ifdef QOPS_X86
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("f16c");
#else
  return false;
#endif
}

bool has_avx512_vnni() {
#ifdef QOPS_X86
  return has_avx2() && __builtin_cpu_supports("avx512f") &&
         __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

struct Candidate {
  Isa isa;
  std::string_view name;
  bool (*is_present)();
};

constexpr Candidate kBestFirst[] = {
    {Isa::kAvx512Vnni, "avx512_vnni", has_avx512_vnni},
    {Isa::kAvx2, "avx2", has_avx2},
    {Isa::kPortable, "portable", [] { return true; }},
};

Isa choose() {
  const char* variable = std::getenv("QOPS_ISA");
  const std::string forced = variable ? variable : "";
  std::string present;
  for (const Candidate& candidate : kBestFirst) {
    if (!candidate.is_present()) {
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
