// Everything here has internal linkage, and nothing calls an inline function from
// another header: the linker could otherwise hand its AVX2 copy to portable code.
#include <immintrin.h>

#include <cstring>

#include "kernels/embedding/embedding_table.h"

namespace qops::kernels::avx2 {
namespace {

constexpr int64_t kLanes = 8;
// The columns whose sums stay in registers while a kernel goes down a bag.
constexpr int kBlockVectors = 8;
constexpr int64_t kBlock = kBlockVectors * kLanes;
// In rows: enough to cover the latency of memory.
constexpr int64_t kPrefetchDistance = 24;

struct Scaling {
  __m256 scale;
  __m256 bias;
};

__m256i widen_eight(const uint8_t* bytes) {
  return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes)));
}

// A format reads the codes of `kVectors` vectors of columns, in an order of its own
// that `put_in_order` undoes. A last vector that is not full takes in some of the row's
// scale and bias, and nothing past them.
struct EightBit {
  static constexpr int64_t kScalingBytes = 8;

  static int64_t code_bytes(int64_t columns) { return columns; }

  static Scaling scaling(const uint8_t* bytes) {
    float pair[2];
    std::memcpy(&pair[0], bytes, 4);
    std::memcpy(&pair[1], bytes + 4, 4);
    return {_mm256_set1_ps(pair[0]), _mm256_set1_ps(pair[1])};
  }

  template <int kVectors, class Visit>
  static void read(const uint8_t* codes, const Visit& visit) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      visit(v, _mm256_cvtepi32_ps(widen_eight(codes + v * kLanes)));
    }
  }

  template <int kVectors>
  static void put_in_order(__m256 (&)[kVectors]) {}
};

// Each pair of vectors has the even and then the odd ones of 16 columns.
struct FourBit {
  static constexpr int64_t kScalingBytes = 4;

  static int64_t code_bytes(int64_t columns) { return (columns + 1) / 2; }

  static __m256i repeated(const uint8_t* bytes) {
    int32_t word;
    std::memcpy(&word, bytes, sizeof(word));
    return _mm256_set1_epi32(word);
  }

  static Scaling scaling(const uint8_t* bytes) {
    const __m256 pairs = _mm256_cvtph_ps(_mm256_castsi256_si128(repeated(bytes)));
    return {_mm256_moveldup_ps(pairs), _mm256_movehdup_ps(pairs)};
  }

  template <int kVectors, class Visit>
  static void read(const uint8_t* codes, const Visit& visit) {
    const auto low_nibbles = [](__m256i words) {
      return _mm256_cvtepi32_ps(_mm256_and_si256(words, _mm256_set1_epi32(15)));
    };
#pragma GCC unroll 4
    for (int v = 0; v + 1 < kVectors; v += 2) {
      const __m256i bytes = widen_eight(codes + v * kLanes / 2);
      visit(v, low_nibbles(bytes));
      visit(v + 1, _mm256_cvtepi32_ps(_mm256_srli_epi32(bytes, 4)));
    }
    if constexpr (kVectors % 2 != 0) {
      const __m256i shifts = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
      const __m256i words = repeated(codes + (kVectors - 1) * kLanes / 2);
      visit(kVectors - 1, low_nibbles(_mm256_srlv_epi32(words, shifts)));
    }
  }

  template <int kVectors>
  static void put_in_order(__m256 (&vectors)[kVectors]) {
#pragma GCC unroll 4
    for (int v = 0; v + 1 < kVectors; v += 2) {
      const __m256 low = _mm256_unpacklo_ps(vectors[v], vectors[v + 1]);
      const __m256 high = _mm256_unpackhi_ps(vectors[v], vectors[v + 1]);
      vectors[v] = _mm256_permute2f128_ps(low, high, 0x20);
      vectors[v + 1] = _mm256_permute2f128_ps(low, high, 0x31);
    }
  }
};

__m256 real(__m256 codes, Scaling from) {
  return _mm256_add_ps(_mm256_mul_ps(codes, from.scale), from.bias);
}

// Stores `update(v, what is there)`, for `columns` that end within the last vector.
template <int kVectors, class Update>
void update_columns(float* out, int64_t columns, const Update& update) {
  const auto whole = [&](int v) {
    float* place = out + v * kLanes;
    _mm256_storeu_ps(place, update(v, [=] { return _mm256_loadu_ps(place); }));
  };
  constexpr int kLast = kVectors - 1;
#pragma GCC unroll 8
  for (int v = 0; v < kLast; ++v) {
    whole(v);
  }
  if (columns == kVectors * kLanes) {
    return whole(kLast);
  }
  float* place = out + kLast * kLanes;
  const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(columns - kLast * kLanes),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  _mm256_maskstore_ps(place, mask,
                      update(kLast, [=] { return _mm256_maskload_ps(place, mask); }));
}

// Calls `block.operator()<vectors>(first column, columns)` across a row, while it
// returns true.
template <class Block>
void for_each_block(int64_t width, const Block& block) {
  int64_t first = 0;
  for (; width - first > kBlock - kLanes; first += kBlock) {
    const int64_t rest = width - first;
    if (!block.template operator()<kBlockVectors>(first,
                                                  rest < kBlock ? rest : kBlock)) {
      return;
    }
  }
  const int64_t rest = width - first;
  const auto last = [&]<int... kVectors>() {
    (void)((rest > (kVectors - 1) * kLanes &&
            (block.template operator()<kVectors>(first, rest), true)) ||
           ...);
  };
  last.template operator()<7, 6, 5, 4, 3, 2, 1>();
}

template <class Format>
[[gnu::flatten]] void decode(const uint8_t* row, int64_t width, float* out) {
  const Scaling from = Format::scaling(row + Format::code_bytes(width));
  for_each_block(width, [&]<int kVectors>(int64_t first, int64_t columns) {
    __m256 values[kVectors];
    Format::template read<kVectors>(
        row + Format::code_bytes(first),
        [&](int v, __m256 codes) { values[v] = real(codes, from); });
    Format::put_in_order(values);
    update_columns<kVectors>(out + first, columns,
                             [&](int v, auto) { return values[v]; });
    return true;
  });
}

// The index is not checked yet, and a prefetch never faults.
void prefetch(const uint8_t* bytes, int64_t index, int64_t stride, int64_t offset) {
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(bytes) + static_cast<uintptr_t>(index) * stride;
  _mm_prefetch(reinterpret_cast<const char*>(address + offset), _MM_HINT_T0);
}

template <class Format, class Index, Reduction kReduction, int kVectors>
int64_t reduce_block(const PackedRows& rows, const Members& members, int64_t first,
                     int64_t columns, float* out) {
  constexpr bool kIsMax = kReduction == Reduction::kMax;
  const auto* indices = static_cast<const Index*>(members.indices);
  const uint8_t* const block = rows.bytes + Format::code_bytes(first);
  const int64_t to_scaling = Format::code_bytes(rows.width - first);
  const int64_t block_end = Format::code_bytes(kVectors * kLanes);
  const int64_t row_end = to_scaling + Format::kScalingBytes - 1;
  const int64_t stride = rows.stride, prefetched = members.readable - kPrefetchDistance;

  __m256 totals[kVectors], biases = _mm256_setzero_ps();
#pragma GCC unroll 8
  for (__m256& total : totals) {
    total = _mm256_set1_ps(kIsMax ? -__builtin_inff() : 0.0f);
  }
  int64_t kept = members.count;
  for (int64_t i = 0; i < members.count; ++i) {
    if (i < prefetched) [[likely]] {
      const int64_t later = indices[i + kPrefetchDistance];
      prefetch(block, later, stride, 0);
      prefetch(block, later, stride, block_end);
      prefetch(block, later, stride, row_end);
    }
    const int64_t index = indices[i];
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(rows.count))
        [[unlikely]] {
      return -1;
    }
    if (index == members.padding_index) [[unlikely]] {
      --kept;
      continue;
    }
    const uint8_t* codes = block + index * stride;
    Scaling from = Format::scaling(codes + to_scaling);
    if constexpr (kReduction == Reduction::kWeightedSum) {
      const __m256 weight = _mm256_set1_ps(members.weights[i]);
      from = {_mm256_mul_ps(from.scale, weight), _mm256_mul_ps(from.bias, weight)};
    }
    biases = _mm256_add_ps(biases, from.bias);
    Format::template read<kVectors>(codes, [&](int v, __m256 code) {
      totals[v] = kIsMax ? _mm256_max_ps(real(code, from), totals[v])
                         : _mm256_fmadd_ps(code, from.scale, totals[v]);
    });
  }

  Format::put_in_order(totals);
  update_columns<kVectors>(out + first, columns, [&](int v, auto earlier) {
    if constexpr (kIsMax) {
      return members.is_first ? totals[v] : _mm256_max_ps(totals[v], earlier());
    } else {
      const __m256 sum = _mm256_add_ps(totals[v], biases);
      return members.is_first ? sum : _mm256_add_ps(earlier(), sum);
    }
  });
  return kept;
}

template <class Format, class Index, Reduction kReduction>
[[gnu::flatten]] int64_t reduce(const PackedRows& rows, const Members& members,
                                float* out) {
  int64_t kept = 0;
  for_each_block(rows.width, [&]<int kVectors>(int64_t first, int64_t columns) {
    kept = reduce_block<Format, Index, kReduction, kVectors>(rows, members, first,
                                                             columns, out);
    return kept >= 0;
  });
  return kept;
}

template <class Format>
constexpr EmbeddingKernels kKernels{decode<Format>,
                                    {reduce<Format, int32_t, Reduction::kSum>,
                                     reduce<Format, int32_t, Reduction::kWeightedSum>,
                                     reduce<Format, int32_t, Reduction::kMax>},
                                    {reduce<Format, int64_t, Reduction::kSum>,
                                     reduce<Format, int64_t, Reduction::kWeightedSum>,
                                     reduce<Format, int64_t, Reduction::kMax>}};

}  // namespace

constinit const EmbeddingTable kEmbedding{kKernels<EightBit>, kKernels<FourBit>};

}  // namespace qops::kernels::avx2
