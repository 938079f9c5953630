// The loop around a step, for the instruction set whose header includes this one. It
// chooses how to reach each operand as it goes, once for a pack, so a dtype or a
// broadcast is a branch that the processor predicts and not another copy of the loop.
//
// bfloat16 is the exception, since it moves too few bytes to hide that. A step with
// `kPaired` has a second loop, in that order, for when it has just those accesses.
#pragma once

#include "opsmith/formula/reducer.h"

namespace opsmith::formula {
namespace {

constexpr int kPacks = Lanes::kPacks;

// Where the packs of one turn of a loop start. At the end of a row two may be the same.
struct Columns {
  int64_t first[kPacks];
};

template <DType dtype, Order order = Order::kPlain>
OPSMITH_INLINE Floats vector_of(const Rows& row, Columns columns, int v) {
  const char* const pack = row.data + size_of(dtype) * columns.first[v / kVectors];
  return read_vector<dtype, order>(pack, v % kVectors);
}

template <DType dtype>
OPSMITH_INLINE void read_packs(const Rows& row, Columns columns, Floats* packs) {
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kPacks * kVectors; ++v) {
    packs[v] = vector_of<dtype>(row, columns, v);
  }
}

template <DType dtype, Order order, bool rounds = false>
OPSMITH_INLINE void write_packs(const Rows& row, Columns columns, const Floats* packs) {
#pragma GCC unroll 2
  for (int p = 0; p < kPacks; ++p) {
    char* const to = row.data + size_of(dtype) * columns.first[p];
    if constexpr (rounds) {
      write_integers<dtype, order, true>(packs + p * kVectors, to);
    } else {
      write_pack<dtype, order>(packs + p * kVectors, to);
    }
  }
}

OPSMITH_INLINE Floats one_of(const Rows& row) {
  return splat(*reinterpret_cast<const float*>(row.data));
}

OPSMITH_INLINE void load(const Rows& row, Columns columns, Floats* packs) {
  if (__builtin_expect(row.access == Access::kFloat32, 1)) {
    read_packs<DType::kFloat32>(row, columns, packs);
  } else if (row.access == Access::kBFloat16) {
    read_packs<DType::kBFloat16>(row, columns, packs);
  } else {
    const Floats same = one_of(row);
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kPacks * kVectors; ++v) {
      packs[v] = same;
    }
  }
}

template <class Step>
OPSMITH_INLINE void apply_last(Floats* packs) {
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kPacks * kVectors; ++v) {
    packs[v] = Step::kLast == Op::round ? Lanes::round(packs[v])
               : Step::kLast == Op::abs ? magnitude(packs[v])
                                        : packs[v];
  }
}

template <class Step, Order order>
OPSMITH_INLINE void store(const Rows& row, Columns columns, Floats* packs) {
  constexpr bool kRounds = Step::kLast == Op::round;
  if constexpr (order == Order::kPlain) {
    if (Step::kSink >= Sink::kSum || row.access == Access::kFloat32) {
      apply_last<Step>(packs);
      return write_packs<DType::kFloat32, order>(row, columns, packs);
    }
  }
  if constexpr (Step::kSink == Sink::kFloats) {
    write_packs<DType::kBFloat16, order>(row, columns, packs);
  } else if constexpr (Step::kSink == Sink::kCodes) {
    kRounds || __builtin_expect(row.access == Access::kInt8, 0)
        ? write_packs<DType::kInt8, order, kRounds>(row, columns, packs)
        : write_packs<DType::kFloat8E4M3, order>(row, columns, packs);
  }
}

class Prefetcher {
 public:
  OPSMITH_INLINE explicit Prefetcher(Lookahead& all) : all_(all), wait_(all.wait) {}
  OPSMITH_INLINE ~Prefetcher() { all_.wait = wait_; }

  OPSMITH_INLINE void advance(int64_t effort) {
    for (wait_ -= effort; __builtin_expect(wait_ < 0, 0); wait_ += all_.period) {
      for (int piece = 0; piece < all_.count; ++piece) {
        const uintptr_t address = all_.starts[piece] + all_.done;
        __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
        __builtin_prefetch(reinterpret_cast<const void*>(address + 64), 0, 2);
      }
      all_.done += kAskedBytes;
    }
  }

 private:
  Lookahead& all_;
  int64_t wait_;
};

template <class Step, Order order>
class Evaluator {
 public:
  // Copies, since a store could otherwise change any of them.
  OPSMITH_INLINE explicit Evaluator(const Block& block) : casts_(block.casts) {
#pragma GCC unroll 8
    for (int t = 0; t < Step::kTensors; ++t) {
      inputs_[t] = block.inputs[t];
    }
#pragma GCC unroll 16
    for (int n = 0; n < Step::kNumbers; ++n) {
      operands_[Step::kTensors + n] = {splat(block.numbers[n])};
    }
  }

  OPSMITH_INLINE void start_row() {
    if constexpr (order == Order::kPaired) {
#pragma GCC unroll 8
      for (int t = 0; t < Step::kTensors; ++t) {
        if (Step::kPaired[t] == Access::kOnePerRow) {
          operands_[t] = {one_of(inputs_[t])};
        }
      }
    }
  }

  OPSMITH_INLINE void evaluate(Columns columns, Floats* results) {
    Floats packs[Step::kTensors][kPacks * kVectors];
    if constexpr (order == Order::kPlain) {
#pragma GCC unroll 8
      for (int t = 0; t < Step::kTensors; ++t) {
        load(inputs_[t], columns, packs[t]);
      }
    }
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kPacks * kVectors; ++v) {
#pragma GCC unroll 8
      for (int t = 0; t < Step::kTensors; ++t) {
        if constexpr (order == Order::kPlain) {
          operands_[t] = {packs[t][v]};
        } else if (Step::kPaired[t] == Access::kBFloat16) {
          operands_[t] = {vector_of<DType::kBFloat16, order>(inputs_[t], columns, v)};
        }
      }
      results[v] = Step::apply(operands_, casts_).x;
    }
  }

  OPSMITH_INLINE void end_row() {
#pragma GCC unroll 8
    for (int t = 0; t < Step::kTensors; ++t) {
      inputs_[t].data += inputs_[t].row_bytes;
    }
  }

 private:
  const DType* casts_;
  Rows inputs_[Step::kTensors];
  Real operands_[Step::kTensors + Step::kNumbers];
};

template <class Step, Order order>
OPSMITH_INLINE void run_rows(const Block& block) {
  using Own = Reducer<Step::kSink, order, Step::kLast == Op::abs>;
  constexpr bool kSums = Step::kSink == Sink::kSum;
  // A staged row comes in runs, and the order decides between 0 and -0 too.
  constexpr bool kHasRuns = Step::kSink >= Sink::kSum && Step::kLast != Op::abs;
  constexpr int64_t kEffort = effort_of_pack(Step::kTensors, Step::kSink >= Sink::kSum);
  Evaluator<Step, order> evaluator(block);
  Prefetcher prefetcher(*block.lookahead);
  const int64_t length = block.length;
  const int repeated = order == Order::kPlain ? block.repeated : 0;
  Rows out = block.out;
  const bool reduces = Step::kSink >= Sink::kSum &&
                       (order == Order::kPaired || out.access != Access::kFloat32);
  for (int64_t rows = block.rows; rows > 0; --rows) {
    evaluator.start_row();
    const bool goes_on = reduces && out.access == Access::kTotal;
    typename Own::Total total =
        goes_on ? *reinterpret_cast<double*>(out.data) : Own::kNeutral;
    int64_t i = 0;
    do {
      const int64_t end =
          kHasRuns && i + kLongestRun < length ? i + kLongestRun : length;
      Own reducer;
      do {
        const bool has_second = kPacks > 1 && i + kPack < end;
        Columns columns{i};
        columns.first[kPacks - 1] = has_second ? i + kPack : i;
        Floats results[kPacks * kVectors];
        prefetcher.advance(kPacks * kEffort);
        evaluator.evaluate(columns, results);
        if (__builtin_expect(reduces, 1)) {
          apply_last<Step>(results);
          reducer.add(results);
          if (kPacks > 1 && (!kSums || __builtin_expect(has_second, 1))) {
            reducer.add(results + (kPacks - 1) * kVectors);
          }
        } else {
          store<Step, order>(out, columns, results);
        }
      } while ((i += kPacks * kPack) < end);
      total = reduces ? reducer.joined_to(total, repeated) : total;
    } while (kHasRuns && i < length);
    if (goes_on) {
      *reinterpret_cast<double*>(out.data) = total;
    } else if (reduces) {
      *reinterpret_cast<float*>(out.data) = total;
    }
    evaluator.end_row();
    out.data += out.row_bytes;
  }
}

template <class Step>
void run_loop(const Block& block) {
  if constexpr (Lanes::kIsVector && requires { Step::kPaired; }) {
    bool fits = block.out.access != Access::kFloat32 && block.repeated == 0;
#pragma GCC unroll 8
    for (int t = 0; t < Step::kTensors; ++t) {
      fits &= block.inputs[t].access == Step::kPaired[t];
    }
    if (fits) {
      return run_rows<Step, Order::kPaired>(block);
    }
  }
  run_rows<Step, Order::kPlain>(block);
}

template <class Step>
constexpr Loop kLoop{run_loop<Step>, Step::kSink, Step::kLast == Op::round};

template <class>
struct LoopsOf;

template <class... Step>
struct LoopsOf<Steps<Step...>> {
  static constexpr Loop kLoops[] = {kLoop<Step>..., {}};
};

}  // namespace
}  // namespace opsmith::formula
