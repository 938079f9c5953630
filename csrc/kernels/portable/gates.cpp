#include "kernels/rnn/gates.h"

namespace qops::kernels::portable {
namespace {

// The compiler lowers these to whatever the baseline of the target has.
struct Lanes {
  using Floats = float __attribute__((vector_size(16)));
  using Bits = uint32_t __attribute__((vector_size(16)));

  static Floats clamp(Floats x, float limit) {
    const Floats highest = Floats{} + limit;
    return x > highest ? highest : x < -highest ? -highest : x;
  }
};

}  // namespace

constinit const GateTable kGates = Gates<Lanes>::table();

}  // namespace qops::kernels::portable
