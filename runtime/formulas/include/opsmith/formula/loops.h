// What the runtime asks of the code that is compiled for each instruction set. Free of
// torch.
#pragma once

#include <type_traits>

#include "opsmith/formula/operations.h"
#include "opsmith/instruction_sets.h"

namespace opsmith::formula {

// Loops take this many floats at a time. Sums keep as many lanes on every instruction
// set, so that they round alike.
constexpr int64_t kPack = 32;
// The lanes go into a float64 sum after this many elements.
constexpr int64_t kLongestRun = 1024;
constexpr int kMostOperands = 8;
// What a loop asks the cache for at a time.
constexpr int64_t kAskedBytes = 128;

struct Affine {
  double scale;
  int64_t zero_point;
};

// How a loop reaches an operand. Any other dtype or stride goes through staged floats.
enum class Access : uint8_t {
  kFloat32,
  kBFloat16,
  kOnePerRow,  // An input: one float32.
  kInt8,       // These two are outputs, of a loop whose sink is kCodes.
  kFloat8E4M3,
  kTotal,   // Outputs of a reduction: for each row a float64 that it updates,
  kResult,  // or the float32 that it comes to.
};

// What a loop is compiled to do with its values. Each can also store them as float32.
enum class Sink : uint8_t { kFloats, kCodes, kSum, kMax, kMin };

constexpr Sink sink_of(Op reduction) {
  return reduction == Op::sum    ? Sink::kSum
         : reduction == Op::amax ? Sink::kMax
                                 : Sink::kMin;
}

struct Rows {
  char* data;
  int64_t row_bytes;
  Access access;
};

// Roughly how long a loop takes over a pack.
constexpr int64_t effort_of_pack(int64_t tensors, bool reduces) {
  return tensors + (reduces ? 1 : 3);
}

// The memory of the next tile, in pieces of one size. Every loop over this tile asks
// the cache for a little of each now and then, so that the memory is busy while they
// compute.
struct Lookahead {
  uintptr_t starts[kMostOperands];
  int count = 0;
  uintptr_t done = 0;
  // In units of `effort_of_pack`: how often, and how long until the next time.
  int64_t period = 0;
  int64_t wait = INT64_MAX;
};

struct Block {
  int64_t rows;
  // A multiple of kPack.
  int64_t length;
  // For a block of one pack: how many of its lanes a sum has already counted.
  int repeated;
  const float* numbers;
  const DType* casts;
  Lookahead* lookahead;
  Rows out;
  Rows inputs[kMostOperands];
};

struct Loop {
  void (*run)(const Block&);
  Sink sink;
  // Then its codes are int8 alone.
  bool rounds;
};

// Says what the `apply` of a fused step takes: tensors and then numbers. Its last
// operation is left to `last` where the sink has a shorter way with it: `round` before
// a store of codes, and `abs` before a maximum.
template <int tensors, int numbers = 0, Sink sink = Sink::kFloats, Op last = Op::clone>
struct Takes {
  static constexpr int kTensors = tensors;
  static constexpr int kNumbers = numbers;
  static constexpr Sink kSink = sink;
  static constexpr Op kLast = last;
};

template <class... Step>
struct Steps {};

// A formula's own loops, one for each of its steps.
using Loops = const Loop* const;

// Every `count` is a multiple of kPack, but that of `accumulate`.
struct Table {
  // For each operation up to `where`.
  Loop single[static_cast<int>(Op::where) + 1];
  // For each sink.
  Loop copy[static_cast<int>(Sink::kMin) + 1];
  // For dtypes that fit float32.
  void (*read)(const void* items, DType, const Affine*, int64_t count, float* values);
  void (*write)(const float* values, int64_t count, DType, const Affine*, void* items);
  void (*accumulate)(Op reduction, const float* values, int64_t count, double* totals);
};

OPSMITH_DECLARE_TABLES(Table, kTable)

}  // namespace opsmith::formula
