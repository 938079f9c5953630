// Asks the processor, or the system, which instructions it can run.
#include "kernels/isa.h"

#if defined(QOPS_X86)
#include <cpuid.h>
#elif defined(QOPS_ARM) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(QOPS_ARM) && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace qops::kernels {

bool processor_has(Isa isa) {
  switch (isa) {
#if defined(QOPS_X86)
    case Isa::kAvx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("f16c");
    case Isa::kAvxVnni: {
      // Not every compiler's __builtin_cpu_supports knows this one.
      unsigned eax, ebx, ecx, edx;
      return processor_has(Isa::kAvx2) &&
             __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
    }
    case Isa::kAvx512Vnni:
      return processor_has(Isa::kAvx2) && __builtin_cpu_supports("avx512f") &&
             __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni");
#elif defined(QOPS_ARM) && defined(__linux__)
    case Isa::kNeonDot:
      return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(QOPS_ARM) && defined(__APPLE__)
    case Isa::kNeonDot: {
      int has = 0;
      size_t size = sizeof(has);
      sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, nullptr, 0);
      return has;
    }
#endif
    default:
      return isa == Isa::kPortable;
  }
}

}  // namespace qops::kernels
