#include "kernels/rnn/gates.h"

#include <immintrin.h>

namespace qops::kernels::avx2 {
namespace {

struct Lanes {
  using Floats = float __attribute__((vector_size(32)));
  using Bits = uint32_t __attribute__((vector_size(32)));

  // Both instructions return their second operand when it is NaN.
  static Floats clamp(Floats x, float limit) {
    return _mm256_min_ps(_mm256_set1_ps(limit),
                         _mm256_max_ps(_mm256_set1_ps(-limit), x));
  }
};

}  // namespace

constinit const GateTable kGates = Gates<Lanes>::table();

}  // namespace qops::kernels::avx2
