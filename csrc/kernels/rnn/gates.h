// The cells' formulas, written once for vectors of any width. They use only correctly
// rounded operations, so every instruction set gives the same bits.
#pragma once

#include <cstdint>

#include "kernels/lanes.h"
#include "kernels/rnn/gate_table.h"

namespace qops::kernels {

// lanes.h says what `Lanes` is.
template <class Lanes>
class Gates {
 public:
  static constexpr GateTable table() { return {lstm, gru, plain<tanh>, plain<relu>}; }

 private:
  using Floats = typename Lanes::Floats;
  using Bits = typename Lanes::Bits;
  using Window = LaneWindow<Lanes>;

  // e^x - 1, which stays accurate near zero. x is clamped to where the gates have
  // long saturated, and NaN passes through.
  static Floats expm1(Floats x) {
    x = Lanes::clamp(x, -60.0f, 60.0f);
    // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n into the low bits, and the 127 makes
    // them the exponent of 2^n. The first part of ln 2 is short, so its product is
    // exact.
    constexpr float kShift = 0x1.8p23f + 127;
    const Floats shifted = x * 1.44269504f + kShift;
    const Floats n = shifted - kShift;
    const Floats r = x - n * 0x1.62ep-1f - n * 3.19461849e-5f;
    const Floats power = Floats(Bits(shifted) << 23);
    // Taylor's series, in pairs of terms for a shorter chain of dependence.
    const Floats square = r * r;
    const Floats tail = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720);
    const Floats series = r + square * ((0.5f + r * (1.0f / 6)) + square * tail);
    return power * series + (power - 1.0f);
  }

  static Floats sigmoid(Floats x) { return 1.0f / (expm1(-x) + 2.0f); }

  static Floats tanh(Floats x) {
    const Floats grown = expm1(x + x);
    return grown / (grown + 2.0f);
  }

  static Floats relu(Floats x) { return x < 0.0f ? Floats{} : x; }

  static Floats gate_sum(const GateRow& row, Window at, int64_t gate) {
    return at.load(row.from_input + gate * row.gate_stride) +
           at.load(row.from_hidden + gate * row.gate_stride);
  }

  // Two passes, because a processor overlaps short iterations better than long ones.
  [[gnu::flatten]] static void lstm(const GateRow& given) {
    const GateRow row = given;
    Window::for_each(row.size, [&](Window at) {
      const Floats input = sigmoid(gate_sum(row, at, 0));
      const Floats forget = sigmoid(gate_sum(row, at, 1));
      const Floats candidate = tanh(gate_sum(row, at, 2));
      at.store(row.cell, forget * at.load(row.cell) + input * candidate);
    });
    Window::for_each(row.size, [&](Window at) {
      at.store(row.hidden, sigmoid(gate_sum(row, at, 3)) * tanh(at.load(row.cell)));
    });
  }

  [[gnu::flatten]] static void gru(const GateRow& given) {
    const GateRow row = given;
    Window::for_each(row.size, [&](Window at) {
      const Floats reset = sigmoid(gate_sum(row, at, 0));
      at.store(row.hidden, at.load(row.from_input + 2 * row.gate_stride) +
                               reset * at.load(row.from_hidden + 2 * row.gate_stride));
    });
    Window::for_each(row.size, [&](Window at) {
      const Floats update = sigmoid(gate_sum(row, at, 1));
      const Floats candidate = tanh(at.load(row.hidden));
      at.store(row.hidden, candidate + update * (at.load(row.previous) - candidate));
    });
  }

  template <Floats (*kActivation)(Floats)>
  [[gnu::flatten]] static void plain(const GateRow& given) {
    const GateRow row = given;
    Window::for_each(row.size, [&](Window at) {
      at.store(row.hidden, kActivation(gate_sum(row, at, 0)));
    });
  }
};

}  // namespace qops::kernels
