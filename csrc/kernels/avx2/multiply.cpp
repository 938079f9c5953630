// Everything here has internal linkage; elementwise.cpp says why.
#include <immintrin.h>

#include <cstring>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels::avx2 {
namespace {

// Unlike __m256i, whose lanes are 64 bits, this stays in a register across a loop of
// 32-bit additions in GCC.
using Ints = int32_t __attribute__((vector_size(32)));

__m256i load(const std::byte* bytes) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
}

__m256i repeat_four(const std::byte* bytes) {
  int32_t four;
  std::memcpy(&four, bytes, sizeof(four));
  return _mm256_set1_epi32(four);
}

// Each kernel below says how one step of the depth is taken, in kParts parts, for one
// row and the 8 channels of half a panel. tile() does the rest.

// vpmaddubsw adds two products in 16 bits and saturates, but 2 * 127 * 128 fits.
struct SevenBit {
  using Sum = int32_t;
  using Sums = Ints;
  static constexpr int kTileRows = 4;
  static constexpr int kParts = 1;
  static constexpr int64_t kStepDepth = kDepthGroup;
  static constexpr int64_t kRowStepBytes = 4;
  static constexpr int64_t kHalfStepBytes = 32;

  static __m256i weights(const std::byte* half, int) { return load(half); }
  static __m256i inputs(const std::byte* row, int) { return repeat_four(row); }
  static Sums add_product(Sums sums, __m256i inputs, __m256i weights) {
    const __m256i pairs = _mm256_maddubs_epi16(inputs, weights);
    return sums + Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
};

// Works in 16 bits, on the even codes of a group and then on the odd ones. Widening
// the weights costs shifts, which a taller tile shares among more rows.
struct EightBit {
  using Sum = int32_t;
  using Sums = Ints;
  static constexpr int kTileRows = 6;
  static constexpr int kParts = 2;
  static constexpr int64_t kStepDepth = kDepthGroup;
  static constexpr int64_t kRowStepBytes = 8;
  static constexpr int64_t kHalfStepBytes = 32;

  static __m256i weights(const std::byte* half, int part) {
    const __m256i bytes = load(half);
    return _mm256_srai_epi16(part == 0 ? _mm256_slli_epi16(bytes, 8) : bytes, 8);
  }
  static __m256i inputs(const std::byte* row, int part) {
    return repeat_four(row + 4 * part);
  }
  static Sums add_product(Sums sums, __m256i inputs, __m256i weights) {
    return sums + Ints(_mm256_madd_epi16(inputs, weights));
  }

  // Each group k0 k1 k2 k3 becomes k0 k2 k1 k3, in 16 bits.
  static void arrange(const uint8_t* codes, int64_t count, std::byte* arranged) {
    const __m128i order =
        _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    const auto widen = [&](__m128i bytes) {
      return _mm256_cvtepu8_epi16(_mm_shuffle_epi8(bytes, order));
    };
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
      const auto* sixteen = reinterpret_cast<const __m128i*>(codes + i);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(arranged + 2 * i),
                          widen(_mm_loadu_si128(sixteen)));
    }
    for (; i < count; i += kDepthGroup) {
      const __m256i words = widen(_mm_loadu_si32(codes + i));
      _mm_storeu_si64(arranged + 2 * i, _mm256_castsi256_si128(words));
    }
  }
};

struct Fp16 {
  using Sum = float;
  using Sums = __m256;
  static constexpr int kTileRows = 6;
  static constexpr int kParts = 1;
  static constexpr int64_t kStepDepth = 1;
  static constexpr int64_t kRowStepBytes = 4;
  static constexpr int64_t kHalfStepBytes = 16;

  static __m256 weights(const std::byte* half, int) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(half)));
  }
  static __m256 inputs(const std::byte* row, int) {
    return _mm256_castsi256_ps(repeat_four(row));
  }
  static Sums add_product(Sums sums, __m256 inputs, __m256 weights) {
    return _mm256_fmadd_ps(inputs, weights, sums);
  }
};

template <class Kernel>
using ProductOf = Product<typename Kernel::Sum>;

// Keeps the sums of kRows rows and kPanels panels in registers over the whole depth.
template <class Kernel, int kRows, int kPanels>
void tile(const ProductOf<Kernel>& product, int64_t first_panel) {
  typename Kernel::Sums sums[kRows][kPanels][2] = {};
  const int64_t row_bytes = product.row_bytes, panel_bytes = product.panel_bytes;
  const std::byte* rows = product.rows;
  const std::byte* panels = product.panels + first_panel * panel_bytes;
  const auto take_step = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 2
    for (int part = 0; part < Kernel::kParts; ++part) {
#pragma GCC unroll 4
      for (int p = 0; p < kPanels; ++p) {
        const std::byte* step = panels + p * panel_bytes;
        const auto left = Kernel::weights(step, part);
        const auto right = Kernel::weights(step + Kernel::kHalfStepBytes, part);
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) {
          const auto inputs = Kernel::inputs(rows + r * row_bytes, part);
          sums[r][p][0] = Kernel::add_product(sums[r][p][0], inputs, left);
          sums[r][p][1] = Kernel::add_product(sums[r][p][1], inputs, right);
          // Pins the order. Left free, GCC forms every product first and spills them.
          asm volatile("" : "+x"(sums[r][p][0]), "+x"(sums[r][p][1]));
        }
      }
    }
    rows += Kernel::kRowStepBytes;
    panels += 2 * Kernel::kHalfStepBytes;
  };
  int64_t steps = product.depth / Kernel::kStepDepth;
  for (; steps >= 4; steps -= 4) {  // GCC's own unrolling adds register moves
    take_step();
    take_step();
    take_step();
    take_step();
  }
  for (; steps > 0; --steps) {
    take_step();
  }
  auto* out = product.sums + first_panel * kPanelWidth;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (int half = 0; half < 2 * kPanels; ++half) {
      const auto eight = sums[r][half / 2][half % 2];
      std::memcpy(out + r * kStripWidth + half * 8, &eight, sizeof(eight));
    }
  }
}

// Few rows take several panels at once, to keep as many sums and loads in flight.
template <class Kernel, int kRows = Kernel::kTileRows>
void multiply(const ProductOf<Kernel>& product) {
  if constexpr (kRows > 1) {
    if (product.row_count < kRows) {
      return multiply<Kernel, kRows - 1>(product);
    }
  }
  constexpr int kPanels = kRows == 1 ? 4 : kRows == 2 ? 2 : 1;
  int64_t panel = 0;
  for (; panel + kPanels <= product.panel_count; panel += kPanels) {
    tile<Kernel, kRows, kPanels>(product, panel);
  }
  for (; panel < product.panel_count; ++panel) {
    tile<Kernel, kRows, 1>(product, panel);
  }
}

template <class Kernel>
constexpr Microkernel<typename Kernel::Sum> kMicrokernel{Kernel::kTileRows,
                                                         multiply<Kernel>};

}  // namespace

constinit const MultiplyTable kMultiply{
    .seven_bit = {kMicrokernel<SevenBit>},
    .eight_bit = {kMicrokernel<EightBit>, EightBit::arrange, /*code_bytes=*/2},
    .fp16 = kMicrokernel<Fp16>,
};

}  // namespace qops::kernels::avx2
