// 8-bit codes to and from floats, 32 at a time. Free of torch, for files that are
// compiled with AVX2.
//
// Everything has internal linkage, and calls no inline function of another header: the
// linker could otherwise hand an AVX2 copy to a processor that lacks it.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <type_traits>

namespace opsmith::avx2 {
namespace {

// Unpacks and packs both stay within each half of a vector, so the floats are in a
// shuffled order that ByteEncoder undoes.
template <class Code>
class ByteDecoder {
 public:
  ByteDecoder() = default;
  ByteDecoder(float scale, int32_t zero_point)
      : scale_(_mm256_set1_ps(scale)),
        origin_(_mm256_set1_ps(0x1p23f + kOffset + zero_point)) {}

  void load(const Code* codes, __m256 (&values)[4]) const {
    __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes));
    if constexpr (kOffset != 0) {
      bytes = _mm256_xor_si256(bytes, _mm256_set1_epi8(-128));
    }
    const __m256i low = _mm256_unpacklo_epi8(bytes, _mm256_setzero_si256());
    const __m256i high = _mm256_unpackhi_epi8(bytes, _mm256_setzero_si256());
    // Under these upper bits, a 16-bit n is the float 2^23 + n.
    const __m256i upper = _mm256_set1_epi16(0x4B00);
    values[0] = real(_mm256_unpacklo_epi16(low, upper));
    values[1] = real(_mm256_unpackhi_epi16(low, upper));
    values[2] = real(_mm256_unpacklo_epi16(high, upper));
    values[3] = real(_mm256_unpackhi_epi16(high, upper));
  }

 private:
  static constexpr int kOffset = std::is_signed_v<Code> ? 128 : 0;

  __m256 real(__m256i biased) const {
    return _mm256_mul_ps(_mm256_sub_ps(_mm256_castsi256_ps(biased), origin_), scale_);
  }

  __m256 scale_;
  __m256 origin_;
};

template <class Code>
class ByteEncoder {
 public:
  explicit ByteEncoder(int32_t zero_point)
      : zero_point_(_mm256_set1_epi16(static_cast<int16_t>(zero_point))) {}

  // Rounds and saturates values that are divided by the scale, and are below 2^31.
  __m256i pack(const __m256 (&scaled)[4]) const {
    const __m256i low = words(scaled[0], scaled[1]), high = words(scaled[2], scaled[3]);
    return std::is_signed_v<Code> ? _mm256_packs_epi16(low, high)
                                  : _mm256_packus_epi16(low, high);
  }

 private:
  __m256i words(__m256 a, __m256 b) const {
    return _mm256_adds_epi16(
        _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)), zero_point_);
  }

  __m256i zero_point_;
};

}  // namespace
}  // namespace opsmith::avx2
