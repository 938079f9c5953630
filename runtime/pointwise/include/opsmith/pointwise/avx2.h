// The float32 loop on eight lanes. opsmith.cmake compiles the files that include this
// with AVX2; compiled without it, they fall back to the portable loop.
#pragma once

#include "opsmith/pointwise/math.h"

#ifdef __AVX2__

#include <cstring>

#include "opsmith/avx2_bytes.h"
#include "opsmith/pointwise/single.h"

namespace opsmith::pointwise {
namespace {

struct EightLanes {
  using Real = __m256;

  static Real constant(double x) { return _mm256_set1_ps(static_cast<float>(x)); }
  static Real min(Real a, Real b) { return _mm256_min_ps(a, b); }
  static Real max(Real a, Real b) { return _mm256_max_ps(a, b); }
  static Real abs(Real x) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), x); }
  static Real sqrt(Real x) { return _mm256_sqrt_ps(x); }

  static Real nearest(Real x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }

  static Real power_of_two(Real n) {
    const __m256i biased =
        _mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(127));
    return _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
  }

  static Real exponent(Real x) {
    const __m256i biased = _mm256_srai_epi32(_mm256_castps_si256(x), 23);
    return _mm256_cvtepi32_ps(_mm256_sub_epi32(biased, _mm256_set1_epi32(127)));
  }

  static Real less(Real a, Real b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
  static Real less_equal(Real a, Real b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
  static Real equal(Real a, Real b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
  static Real both(Real a, Real b) { return _mm256_and_ps(a, b); }
  static Real either(Real a, Real b) { return _mm256_or_ps(a, b); }
  static Real select(Real test, Real a, Real b) { return _mm256_blendv_ps(b, a, test); }

  static Real negation(Real a) {
    return _mm256_xor_ps(a, _mm256_castsi256_ps(_mm256_set1_epi32(-1)));
  }
};

template <class Formula, class Code>
class Stepper {
 public:
  static constexpr int kTensors = Formula::kTensors;

  explicit Stepper(const Run<Code>& run)
      : encoder_(run.out_zero_point), inverse_(_mm256_set1_ps(run.out_inverse_scale)) {
    for (int t = 0; t < kTensors; ++t) {
      decoders_[t] = {run.scales[t], run.zero_points[t]};
    }
    for (int s = 0; s < Formula::kScalars; ++s) {
      scalars_[s] = EightLanes::constant(run.scalars[s]);
    }
  }

  void operator()(const Code* const (&inputs)[kTensors], int64_t at, Code* out) const {
    __m256 decoded[kTensors][4], scaled[4];
#pragma GCC unroll 8
    for (int t = 0; t < kTensors; ++t) {
      decoders_[t].load(inputs[t] + at, decoded[t]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      __m256 values[kTensors];
#pragma GCC unroll 8
      for (int t = 0; t < kTensors; ++t) {
        values[t] = decoded[t][v];
      }
      scaled[v] =
          Formula::template apply<Single<EightLanes>>(values, scalars_) * inverse_;
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + at), encoder_.pack(scaled));
  }

 private:
  avx2::ByteDecoder<Code> decoders_[kTensors];
  avx2::ByteEncoder<Code> encoder_;
  __m256 inverse_;
  __m256 scalars_[Formula::kScalars + 1] = {};
};

template <class Formula, class Code>
[[gnu::flatten]] void run_avx2(const Run<Code>& run) {
  constexpr int64_t kStep = 32;
  const Stepper<Formula, Code> step(run);
  const Code* inputs[Formula::kTensors];
  std::memcpy(inputs, run.inputs, sizeof(inputs));
  Code* const out = run.out;
  const int64_t whole = run.count - run.count % kStep;
  for (int64_t at = 0; at < whole; at += kStep) {
    step(inputs, at, out);
  }
  // The last, short step runs on padded copies, so nothing is touched past the end.
  if (const int64_t rest = run.count - whole; rest > 0) {
    Code padded[Formula::kTensors][kStep] = {}, last[kStep];
    for (int t = 0; t < Formula::kTensors; ++t) {
      inputs[t] = static_cast<Code*>(std::memcpy(padded[t], inputs[t] + whole, rest));
    }
    step(inputs, 0, last);
    std::memcpy(out + whole, last, rest);
  }
}

}  // namespace
}  // namespace opsmith::pointwise

#else

#include "opsmith/pointwise/portable.h"

namespace opsmith::pointwise {

template <class Formula, class Code>
void run_avx2(const Run<Code>& run) {
  run_portable<Formula>(run);
}

}  // namespace opsmith::pointwise

#endif
