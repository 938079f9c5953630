// Everything here has internal linkage; avx2/elementwise.cpp says why.
#include <immintrin.h>

#include <cstring>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels::avx512_vnni {
namespace {

// A vector holds one step of a whole panel, and a row's step is always 4 bytes.
constexpr int64_t kRowStepBytes = 4;
constexpr int kTileRows = 6;
constexpr int kTilePanels = 4;

__m512i repeat_four(const std::byte* bytes) {
  int32_t four;
  std::memcpy(&four, bytes, sizeof(four));
  return _mm512_set1_epi32(four);
}

// vpdpbusd sums in 32 bits, so one kernel is exact for 7-bit and for 8-bit codes.
struct Int8 {
  using Sum = int32_t;
  // As in avx2/multiply.cpp, lanes of the right width keep it in a register.
  using Sums = int32_t __attribute__((vector_size(64)));
  static constexpr int64_t kStepDepth = kDepthGroup;
  static constexpr int64_t kStepBytes = 64;

  static __m512i weights(const std::byte* step) { return _mm512_loadu_si512(step); }
  static Sums add_product(Sums sums, __m512i inputs, __m512i weights) {
    return Sums(_mm512_dpbusd_epi32(__m512i(sums), inputs, weights));
  }
};

struct Fp16 {
  using Sum = float;
  using Sums = __m512;
  static constexpr int64_t kStepDepth = 1;
  static constexpr int64_t kStepBytes = 32;

  static __m512 weights(const std::byte* step) {
    // The unmasked form makes GCC 12 warn of its own header.
    return _mm512_maskz_cvtph_ps(
        0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(step)));
  }
  static Sums add_product(Sums sums, __m512i inputs, __m512 weights) {
    return _mm512_fmadd_ps(_mm512_castsi512_ps(inputs), weights, sums);
  }
};

template <class Kernel>
using ProductOf = Product<typename Kernel::Sum>;

// Keeps the sums of kRows rows and kPanels panels in registers over the whole depth.
template <class Kernel, int kRows, int kPanels>
void tile(const ProductOf<Kernel>& product, int64_t first_panel, int64_t ahead_bytes) {
  typename Kernel::Sums sums[kRows][kPanels] = {};
  const int64_t row_bytes = product.row_bytes, panel_bytes = product.panel_bytes;
  const int64_t steps = product.depth / Kernel::kStepDepth;
  const std::byte* rows = product.rows;
  const std::byte* panels = product.panels + first_panel * panel_bytes;
  [[maybe_unused]] const std::byte* ahead =
      product.upcoming + first_panel * steps * ahead_bytes;
  for (int64_t step = 0; step < steps; ++step) {
    decltype(Kernel::weights(panels)) weights[kPanels];
#pragma GCC unroll 4
    for (int p = 0; p < kPanels; ++p) {
      weights[p] = Kernel::weights(panels + p * panel_bytes);
      asm("" : "+v"(weights[p]));  // or GCC may load them again for each row
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const __m512i inputs = repeat_four(rows + r * row_bytes);
#pragma GCC unroll 4
      for (int p = 0; p < kPanels; ++p) {
        sums[r][p] = Kernel::add_product(sums[r][p], inputs, weights[p]);
        asm("" : "+v"(sums[r][p]));  // or GCC copies the sums at every step
      }
    }
    // With fewer rows the loads themselves keep the memory busy.
    if constexpr (kRows > 2) {
#pragma GCC unroll 2
      for (int p = 0; p < kPanels; p += 2) {
        __builtin_prefetch(ahead + p * ahead_bytes, 0, /*locality=*/2);
      }
      ahead += kPanels * ahead_bytes;
    }
    rows += kRowStepBytes;
    panels += Kernel::kStepBytes;
  }
  auto* out = product.sums + first_panel * kPanelWidth;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int p = 0; p < kPanels; ++p) {
      const auto sixteen = sums[r][p];
      std::memcpy(out + r * kStripWidth + p * kPanelWidth, &sixteen, sizeof(sixteen));
    }
  }
}

template <class Kernel, int kRows = kTileRows>
void multiply(const ProductOf<Kernel>& product) {
  if constexpr (kRows > 1) {
    if (product.row_count < kRows) {
      return multiply<Kernel, kRows - 1>(product);
    }
  }
  // What to fetch ahead for each step of each panel.
  const int64_t all_steps = product.panel_count * (product.depth / Kernel::kStepDepth);
  const int64_t ahead_bytes =
      all_steps ? (product.upcoming_bytes + all_steps - 1) / all_steps : 0;
  int64_t panel = 0;
  for (; panel + kTilePanels <= product.panel_count; panel += kTilePanels) {
    tile<Kernel, kRows, kTilePanels>(product, panel, ahead_bytes);
  }
  for (; panel + 2 <= product.panel_count; panel += 2) {
    tile<Kernel, kRows, 2>(product, panel, ahead_bytes);
  }
  if (panel < product.panel_count) {
    tile<Kernel, kRows, 1>(product, panel, ahead_bytes);
  }
}

constexpr Int8Microkernel kInt8{{kTileRows, multiply<Int8>, kTilePanels}};

}  // namespace

constinit const MultiplyTable kMultiply{
    .seven_bit = kInt8,
    .eight_bit = kInt8,
    .fp16 = {kTileRows, multiply<Fp16>, kTilePanels},
};

}  // namespace qops::kernels::avx512_vnni
