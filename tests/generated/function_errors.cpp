// Prints the largest error of each float32 function, as a share of the bound that
// Estimate gives for it, over a dense sample of all floats.
#include <cstdio>

#include "opsmith/pointwise/estimate.h"
#include "opsmith/pointwise/portable.h"

using namespace opsmith::pointwise;

void measure(const char* name, float (*single)(float), double (*exact)(double),
             Bounds (*estimate)(Bounds)) {
  double worst = 0;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 499) {
    const float x = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (const Bounds bounds = estimate(Estimate::constant(x)); bounds.is_known()) {
      const double share = std::abs(single(x) - exact(x)) / bounds.error;
      worst = share <= worst ? worst : std::isnan(share) ? HUGE_VAL : share;
    }
  }
  std::printf("%s %g\n", name, worst);
}

#define MEASURE(f) measure(#f, Single<OneLane>::f, Exact<double>::f, Estimate::f)

int main() {
  MEASURE(exp);
  MEASURE(log);
  MEASURE(tanh);
  MEASURE(erf);
  MEASURE(sigmoid);
}
