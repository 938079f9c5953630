// The instruction set that kernels use, chosen once at run time.
#pragma once

#include <string_view>

#if defined(__x86_64__) || defined(_M_X64)
#define QOPS_X86 1
#elif defined(__aarch64__)
#define QOPS_ARM 1
#endif

namespace qops::kernels {

// kAvx2 includes FMA and F16C. Each kind of VNNI includes kAvx2, but not the other
// kind.
enum class Isa { kPortable, kAvx2, kAvxVnni, kAvx512Vnni, kNeonDot };

bool processor_has(Isa isa);

// The best that the processor has, or the one that QOPS_ISA names. Throws
// std::runtime_error if that one is unknown or the processor lacks it.
Isa active_isa();

std::string_view isa_name(Isa isa);

}  // namespace qops::kernels

// The constant called `name` in the namespace of the active instruction set, or of the
// best one below it that has such a table: avx2 or portable, and for the second macro
// avx512_vnni too.
#ifdef QOPS_X86
#define QOPS_ACTIVE_TABLE(name) \
  (active_isa() == Isa::kPortable ? portable::name : avx2::name)
#define QOPS_WIDEST_TABLE(name) \
  (active_isa() == Isa::kAvx512Vnni ? avx512_vnni::name : QOPS_ACTIVE_TABLE(name))
#else
#define QOPS_ACTIVE_TABLE(name) (active_isa(), portable::name)
#define QOPS_WIDEST_TABLE(name) QOPS_ACTIVE_TABLE(name)
#endif
