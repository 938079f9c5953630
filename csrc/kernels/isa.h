// The instruction set that kernels use, chosen once at run time.
#pragma once

#include <string_view>

#if defined(__x86_64__) || defined(_M_X64)
#define QOPS_X86 1
#endif

namespace qops::kernels {

// Each includes those before it. kAvx2 also includes FMA and F16C, which every
// processor with AVX2 has.
enum class Isa { kPortable, kAvx2, kAvx512Vnni };

// The best that the processor has, or the one that QOPS_ISA names. Throws
// std::runtime_error if that one is unknown or the processor lacks it.
Isa active_isa();

std::string_view isa_name(Isa isa);

}  // namespace qops::kernels

// The constant called `name` in the namespace of the active instruction set. AVX-512
// gets AVX2's here: a driver that has a wider table asks for that one first.
#ifdef QOPS_X86
#define QOPS_ACTIVE_TABLE(name) \
  (active_isa() >= Isa::kAvx2 ? avx2::name : portable::name)
#else
#define QOPS_ACTIVE_TABLE(name) (active_isa(), portable::name)
#endif
