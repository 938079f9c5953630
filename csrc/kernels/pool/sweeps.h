// The pooling kernels, in the compiler's vector types. Each instruction set includes
// this and names its widest vector, so everything has internal linkage.
#pragma once

#include <cstring>
#include <type_traits>

#include "kernels/pool/pool_table.h"

namespace qops::kernels {
namespace {

template <class Item, int kLanes>
struct Packet {
  typedef Item Vector __attribute__((vector_size(kLanes * sizeof(Item))));

  static Vector load(const Item* items) {
    Vector vector;
    std::memcpy(&vector, items, sizeof(vector));
    return vector;
  }

  static void store(Item* items, Vector vector) {
    std::memcpy(items, &vector, sizeof(vector));
  }
};

// Calls `step.operator()<lanes>(run, first)` to cover `runs` of `length` items, with
// the widest vector that fits. The last one of a run overlaps its neighbour, so that
// none reaches past the end.
template <int kLanes, class Step>
void in_packets(int64_t runs, int64_t length, const Step& step) {
  if constexpr (kLanes > 1) {
    if (length < kLanes) {
      return in_packets<(kLanes > 4 ? kLanes / 2 : 1)>(runs, length, step);
    }
  }
  for (int64_t run = 0; run < runs && length > 0; ++run) {
    for (int64_t first = 0; first < length - kLanes; first += kLanes) {
      step.template operator()<kLanes>(run, first);
    }
    step.template operator()<kLanes>(run, length - kLanes);
  }
}

template <class Code, int kVectorBytes>
class Sweeps {
 public:
  static constexpr int kWidest = kVectorBytes / sizeof(Code);

  static void maximum(const Sweep<Code>& sweep) {
    // The windows of 2 and 3 in each direction, whole or at an edge.
    switch (sweep.taps) {
      case 2:
        return maximum_of<2>(sweep);
      case 3:
        return maximum_of<3>(sweep);
      case 4:
        return maximum_of<4>(sweep);
      case 6:
        return maximum_of<6>(sweep);
      case 9:
        return maximum_of<9>(sweep);
      default:
        const bool is_one_stretch =
            sweep.length == 1 && sweep.taps >= kWidest && are_consecutive(sweep);
        return is_one_stretch ? maximum_along(sweep) : maximum_of<0>(sweep);
    }
  }

  static void maximum_with_indices(const Sweep<Code>& sweep,
                                   const SweepIndices& where) {
    // Each lane holds its winning tap's number in as many bits as a code has.
    using Number = std::make_unsigned_t<Code>;
    if (sweep.taps - 1 <= static_cast<Number>(-1)) {
      find_winners<Number, kWidest>(sweep, where);
    } else {
      find_winners<uint64_t, 1>(sweep, where);
    }
  }

  [[gnu::flatten]] static void gather(const Gather<Code>& given) {
    const auto [input, stride, length, runs, input_step, out_step, out] = given;
    if (stride == 1) {
      in_packets<kWidest>(runs, length, [=]<int kLanes>(int64_t run, int64_t first) {
        std::memcpy(out + run * out_step + first, input + run * input_step + first,
                    kLanes * sizeof(Code));
      });
      return;
    }
    for (int64_t run = 0; run < runs; ++run) {
      const Code* __restrict from = input + run * input_step;
      Code* __restrict to = out + run * out_step;
      if (stride == 2) {  // a constant stride lets the compiler vectorise
        for (int64_t i = 0; i < length; ++i) {
          to[i] = from[2 * i];
        }
      } else {
        for (int64_t i = 0; i < length; ++i) {
          to[i] = from[i * stride];
        }
      }
    }
  }

 private:
  // With a number of taps that is not 0, their offsets stay in registers.
  template <int kTaps>
  [[gnu::flatten]] static void maximum_of(const Sweep<Code> sweep) {
    int64_t copied[kTaps + 1];
    for (int tap = 0; tap < kTaps; ++tap) {
      copied[tap] = sweep.offsets[tap];
    }
    const int64_t* const offsets = kTaps > 0 ? copied : sweep.offsets;
    const int64_t taps = kTaps > 0 ? kTaps : sweep.taps;
    const auto step = [&]<int kLanes>(int64_t run, int64_t first) {
      using Codes = Packet<Code, kLanes>;
      const Code* input = sweep.input + run * sweep.input_step + first;
      auto best = Codes::load(input + offsets[0]);
      for (int64_t tap = 1; tap < taps; ++tap) {
        const auto codes = Codes::load(input + offsets[tap]);
        best = codes > best ? codes : best;
      }
      Codes::store(sweep.out + run * sweep.out_step + first, best);
    };
    in_packets<kWidest>(sweep.runs, sweep.length, step);
  }

  // Offsets only ever rise.
  static bool are_consecutive(const Sweep<Code>& sweep) {
    return sweep.offsets[sweep.taps - 1] - sweep.offsets[0] == sweep.taps - 1;
  }

  // Global pooling, in which the vectors have to run along the window.
  static void maximum_along(const Sweep<Code> sweep) {
    for (int64_t run = 0; run < sweep.runs; ++run) {
      const Code* input = sweep.input + run * sweep.input_step + sweep.offsets[0];
      Code best = input[0];
      for (int64_t tap = 0; tap < sweep.taps; ++tap) {
        best = input[tap] > best ? input[tap] : best;
      }
      sweep.out[run * sweep.out_step] = best;
    }
  }

  template <class Number, int kMostLanes>
  [[gnu::flatten]] static void find_winners(const Sweep<Code> sweep,
                                            const SweepIndices where) {
    const auto step = [&]<int kLanes>(int64_t run, int64_t first) {
      using Codes = Packet<Code, kLanes>;
      using Numbers = Packet<Number, kLanes>;
      const Code* input = sweep.input + run * sweep.input_step + first;
      auto best = Codes::load(input + sweep.offsets[0]);
      typename Numbers::Vector number{}, winners{};
      for (int64_t tap = 1; tap < sweep.taps; ++tap) {
        const auto codes = Codes::load(input + sweep.offsets[tap]);
        number += 1;
        if constexpr (kLanes == 1) {
          winners = codes[0] > best[0] ? number : winners;
        } else {
          winners = codes > best ? number : winners;
        }
        best = codes > best ? codes : best;
      }
      const int64_t place = run * sweep.out_step + first;
      Codes::store(sweep.out + place, best);
      Number taps[kLanes];
      Numbers::store(taps, winners);
      const int64_t origin = where.origin + run * where.run_step;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        where.indices[place + lane] =
            origin + where.positions[taps[lane]] + (first + lane) * where.item_step;
      }
    };
    in_packets<kMostLanes>(sweep.runs, sweep.length, step);
  }
};

}  // namespace
}  // namespace qops::kernels
