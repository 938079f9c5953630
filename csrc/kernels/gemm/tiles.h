// The loops of a microkernel, written once for every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels {

// Holds a vector in a register at this point of the program. Left free, GCC forms every
// product of a step first and spills them, or copies the sums at every step.
template <class Vector>
[[gnu::always_inline]] static inline void pin([[maybe_unused]] Vector& vector) {
#if defined(__AVX512F__) || defined(__AVX2__)
  if constexpr (sizeof(Vector) <= __BIGGEST_ALIGNMENT__) {
    asm volatile("" : "+v"(vector));
  }
#elif defined(__ARM_FEATURE_DOTPROD)
  asm volatile("" : "+w"(vector));
#endif
}

// What one step of the depth takes from a row: a float, or a group of codes.
[[gnu::always_inline]] static inline int32_t load_four(const std::byte* bytes) {
  int32_t four;
  std::memcpy(&four, bytes, sizeof(four));
  return four;
}

// What a kernel need not say.
struct TileDefaults {
  // The parts that a step is taken in. Each has four bytes of a row.
  static constexpr int kParts = 1;
  // Whether to take four steps at a time.
  static constexpr bool kIsUnrolled = false;
  static constexpr bool kFetchesAhead = false;
};

// `Kernel` says how one step of the depth is taken for one row and one vector of
// channels:
//
//   Sum, Sums                          int32_t or float, and a vector of them
//   kTileRows, panels(rows)            how many sums the registers hold
//   weights(bytes, part)               reads a vector's share of a step of a panel
//   inputs(bytes)                      reads four bytes of a row
//   add_product(sums, inputs, weights)
//
// Define it in an unnamed namespace, which keeps one instruction set's code from being
// linked into another's.
template <class Kernel>
class Tiles {
  using Sum = typename Kernel::Sum;
  using Sums = typename Kernel::Sums;

 public:
  static constexpr Microkernel<Sum> microkernel() {
    return {Kernel::kTileRows, multiply<Kernel::kTileRows>,
            Kernel::panels(Kernel::kTileRows)};
  }

 private:
  static constexpr bool kIsInt8 = std::is_same_v<Sum, int32_t>;
  static constexpr int64_t kStepDepth = kIsInt8 ? kDepthGroup : 1;
  static constexpr int64_t kStepBytes = kPanelWidth * (kIsInt8 ? kDepthGroup : 2);
  static constexpr int kLanes = sizeof(Sums) / sizeof(Sum);
  static constexpr int kPanelVectors = kPanelWidth / kLanes;

  // Keeps the sums of kRows rows and kPanels panels in registers over the whole depth.
  template <int kRows, int kPanels>
  static void tile(const Product<Sum>& product, int64_t first_panel,
                   int64_t ahead_bytes) {
    constexpr int kVectors = kPanels * kPanelVectors;
    Sums sums[kRows][kVectors] = {};
    const int64_t row_bytes = product.row_bytes, panel_bytes = product.panel_bytes;
    int64_t steps = product.depth / kStepDepth;
    const std::byte* rows = product.rows;
    const std::byte* panels = product.panels + first_panel * panel_bytes;
    const std::byte* ahead = product.upcoming + first_panel * steps * ahead_bytes;
    const auto take_step = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 2
      for (int part = 0; part < Kernel::kParts; ++part, rows += 4) {
        decltype(Kernel::weights(panels, part)) weights[kVectors];
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) {
          const auto inputs = Kernel::inputs(rows + r * row_bytes);
#pragma GCC unroll 16
          for (int v = 0; v < kVectors; ++v) {
            if (r == 0) {
              weights[v] =
                  Kernel::weights(panels + v / kPanelVectors * panel_bytes +
                                      v % kPanelVectors * (kStepBytes / kPanelVectors),
                                  part);
            }
            sums[r][v] = Kernel::add_product(sums[r][v], inputs, weights[v]);
            pin(sums[r][v]);
          }
        }
      }
      panels += kStepBytes;
      // With fewer rows the loads themselves keep the memory busy.
      if constexpr (Kernel::kFetchesAhead && kRows > 2) {
#pragma GCC unroll 2
        for (int p = 0; p < kPanels; p += 2) {
          __builtin_prefetch(ahead + p * ahead_bytes, 0, /*locality=*/2);
        }
        ahead += kPanels * ahead_bytes;
      }
    };
    if constexpr (Kernel::kIsUnrolled) {
      for (; steps >= 4; steps -= 4) {  // GCC's own unrolling adds register moves
        take_step();
        take_step();
        take_step();
        take_step();
      }
    }
    for (; steps > 0; --steps) {
      take_step();
    }
    Sum* out = product.sums + first_panel * kPanelWidth;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) {
        const Sums vector = sums[r][v];
        std::memcpy(out + r * kStripWidth + v * kLanes, &vector, sizeof(vector));
      }
    }
  }

  // The panels from `panel` on, in the widest tiles that they fill.
  template <int kRows, int kPanels>
  static void tiles(const Product<Sum>& product, int64_t panel, int64_t ahead_bytes) {
    for (; panel + kPanels <= product.panel_count; panel += kPanels) {
      tile<kRows, kPanels>(product, panel, ahead_bytes);
    }
    if constexpr (kPanels > 1) {
      tiles<kRows, kPanels - 1>(product, panel, ahead_bytes);
    }
  }

  template <int kRows>
  static void multiply(const Product<Sum>& product) {
    if constexpr (kRows > 1) {
      if (product.row_count < kRows) {
        return multiply<kRows - 1>(product);
      }
    }
    int64_t ahead_bytes = 0;  // for each step of each panel
    if (Kernel::kFetchesAhead && kRows > 2 && product.upcoming_bytes > 0) {
      const int64_t all_steps = product.panel_count * (product.depth / kStepDepth);
      ahead_bytes = (product.upcoming_bytes + all_steps - 1) / all_steps;
    }
    tiles<kRows, Kernel::panels(kRows)>(product, 0, ahead_bytes);
  }
};

}  // namespace qops::kernels
