// Everything here has internal linkage; elementwise.cpp says why.
#include <immintrin.h>

#include <cstring>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels::avx2 {
namespace {

constexpr int64_t kLanes = 8;

__m256i first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// Lanes from `count` on are zero, and their memory is not touched.
__m256 load_up_to(const float* values, int64_t count) {
  return count >= kLanes ? _mm256_loadu_ps(values)
                         : _mm256_maskload_ps(values, first_lanes(count));
}

__m256i load_ints(const int32_t* values) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values));
}

// Narrows lanes that hold 0..255, and stores at most `count` of them.
void store_bytes(__m256i codes, int64_t count, uint8_t* out) {
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(codes),
                                        _mm256_extracti128_si256(codes, 1));
  const int64_t bytes = _mm_cvtsi128_si64(_mm_packus_epi16(words, words));
  if (count >= kLanes) {
    std::memcpy(out, &bytes, kLanes);
  } else {
    std::memcpy(out, &bytes, count);
  }
}

uint32_t greatest_lane(__m256i lanes) {
  __m128i four =
      _mm_max_epu32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
  four = _mm_max_epu32(four, _mm_srli_si128(four, 8));
  return _mm_cvtsi128_si32(_mm_max_epu32(four, _mm_srli_si128(four, 4)));
}

// Compares bits, in which infinity and NaN are the greatest of their sign: the signed
// maximum finds the extreme positive value, and the unsigned one the negative.
Range range(const float* values, int64_t count) {
  constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7f800000;
  __m256i positive = _mm256_setzero_si256();
  __m256i negative = _mm256_set1_epi32(kSign);
  for (int64_t i = 0; i < count; i += kLanes) {
    const __m256i bits = _mm256_castps_si256(load_up_to(values + i, count - i));
    positive = _mm256_max_epi32(positive, bits);
    negative = _mm256_max_epu32(negative, bits);
  }
  const uint32_t lowest = greatest_lane(negative), highest = greatest_lane(positive);
  if (lowest >= (kSign | kInfinity) || highest >= kInfinity) {
    return {__builtin_nanf(""), __builtin_nanf("")};
  }
  return {__builtin_bit_cast(float, lowest), __builtin_bit_cast(float, highest)};
}

void quantize(const float* values, int64_t count, Quantization to, uint8_t* codes) {
  const __m256 inverse = _mm256_set1_ps(to.inverse_scale);
  const __m256i zero_point = _mm256_set1_epi32(to.zero_point);
  const __m256i highest = _mm256_set1_epi32(to.highest_code);
  // Packing clamps from below.
  const auto encode = [&](__m256 x) {
    const __m256i steps = _mm256_cvtps_epi32(_mm256_mul_ps(x, inverse));
    return _mm256_min_epi32(_mm256_add_epi32(steps, zero_point), highest);
  };
  const auto words = [&](const float* sixteen) {
    return _mm256_packs_epi32(encode(_mm256_loadu_ps(sixteen)),
                              encode(_mm256_loadu_ps(sixteen + kLanes)));
  };
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const __m256i bytes =
        _mm256_packus_epi16(words(values + i), words(values + i + 2 * kLanes));
    // Packing works within each half of a vector, which interleaves groups of four.
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(codes + i),
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  for (; i < count; i += kLanes) {
    store_bytes(encode(load_up_to(values + i, count - i)), count - i, codes + i);
  }
}

// Walks one row of a strip. The weight's parameters and the sums are padded to whole
// panels, so only the output has a short last vector.
class RowOfSums {
 public:
  RowOfSums(const Strip& strip, int64_t row)
      : sums_(strip.sums + row * kStripWidth),
        weight_sums_(strip.weight.sums + strip.first_channel),
        weight_zero_points_(strip.weight.zero_points + strip.first_channel),
        has_zero_points_(strip.weight.has_zero_points),
        zero_point_(_mm256_set1_epi32(strip.rows[row].zero_point)),
        row_sum_(_mm256_set1_epi32(strip.rows[row].sum)) {}

  __m256 exact(int64_t column) const {
    __m256i excess = _mm256_mullo_epi32(zero_point_, load_ints(weight_sums_ + column));
    if (has_zero_points_) {
      const __m256i zero_points =
          _mm256_cvtepi8_epi32(_mm_loadu_si64(weight_zero_points_ + column));
      excess = _mm256_add_epi32(excess, _mm256_mullo_epi32(row_sum_, zero_points));
    }
    return _mm256_cvtepi32_ps(_mm256_sub_epi32(load_ints(sums_ + column), excess));
  }

 private:
  const int32_t* sums_;
  const int32_t* weight_sums_;
  const int8_t* weight_zero_points_;
  bool has_zero_points_;
  __m256i zero_point_;
  __m256i row_sum_;
};

void dequantize(const Strip& strip, float* out, int64_t out_stride) {
  const float* scales = strip.weight.scales + strip.first_channel;
  const float* biases = strip.weight.biases + strip.first_channel;
  const int64_t count = strip.channel_count;
  for (int64_t row = 0; row < strip.row_count; ++row) {
    const RowOfSums sums(strip, row);
    const __m256 row_scale = _mm256_set1_ps(strip.rows[row].scale);
    const auto result = [&](int64_t c) {
      return sums.exact(c) * _mm256_loadu_ps(scales + c) * row_scale +
             _mm256_loadu_ps(biases + c);
    };
    float* results = out + row * out_stride;
    int64_t c = 0;
    for (; c + kLanes <= count; c += kLanes) {
      _mm256_storeu_ps(results + c, result(c));
    }
    if (c < count) {
      _mm256_maskstore_ps(results + c, first_lanes(count - c), result(c));
    }
  }
}

void requantize(const Strip& strip, const Requantization& to, uint8_t* out,
                int64_t out_stride) {
  const int64_t count = strip.channel_count;
  __m256 offsets[kStripWidth / kLanes], multipliers[kStripWidth / kLanes];
  for (int64_t c = 0; c < count; c += kLanes) {
    const int64_t channel = strip.first_channel + c;
    const __m256 scale =
        to.input_scale * _mm256_loadu_ps(strip.weight.scales + channel);
    offsets[c / kLanes] = _mm256_loadu_ps(strip.weight.biases + channel) / scale;
    multipliers[c / kLanes] = scale / to.scale;
  }
  const __m256 lowest = _mm256_set1_ps(to.lowest_code - to.zero_point);
  const __m256 highest = _mm256_set1_ps(255 - to.zero_point);
  const __m256i zero_point = _mm256_set1_epi32(to.zero_point);
  const __m256i flip = _mm256_set1_epi32(to.flip);
  for (int64_t row = 0; row < strip.row_count; ++row) {
    const RowOfSums sums(strip, row);
    for (int64_t c = 0; c < count; c += kLanes) {
      __m256 x = (sums.exact(c) + offsets[c / kLanes]) * multipliers[c / kLanes];
      x = _mm256_and_ps(x, _mm256_cmp_ps(x, x, _CMP_ORD_Q));  // NaN becomes 0
      x = _mm256_min_ps(_mm256_max_ps(x, lowest), highest);
      const __m256i codes = _mm256_add_epi32(_mm256_cvtps_epi32(x), zero_point);
      store_bytes(_mm256_xor_si256(codes, flip), count - c, out + row * out_stride + c);
    }
  }
}

}  // namespace

constinit const StageTable kStages{range, quantize, dequantize, requantize};

}  // namespace qops::kernels::avx2
