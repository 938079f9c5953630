// The CUDA kernel of a library's formulas. For the generated formulas.cu alone.
//
// nvcc compiles what a kernel calls once for each kernel, so there is only one. A step
// adds no more to it than its own arithmetic.
#pragma once

#include "opsmith/cuda/blocks.h"
#include "opsmith/formula/cuda/memory.h"

namespace opsmith::formula::device {
namespace {

template <class Step>
OPSMITH_APART Real apply_step(const Instruction& instruction, Run run) {
  Real operands[Step::kTensors + Step::kNumbers];
  OPSMITH_UNROLL()
  for (int t = 0; t < Step::kTensors + Step::kNumbers; ++t) {
    if (t < Step::kTensors) {
      operands[t] = read(instruction, t, run);
    } else {
      const float* const numbers = beyond<float>(&instruction, instruction.numbers);
      OPSMITH_EACH_LANE { operands[t].lanes[i] = numbers[t - Step::kTensors]; }
    }
  }
  const Real value = Step::apply(operands, instruction.casts);
  return Step::kLast == Op::round ? value.round()
         : Step::kLast == Op::abs ? value.abs()
                                  : value;
}

OPSMITH_APART Real apply_single(const Instruction& instruction, Run run) {
  const Real a = read(instruction, 0, run);
  const Real b = instruction.inputs > 1 ? read(instruction, 1, run) : a;
  switch (instruction.op) {
#define OPSMITH_ROW(name) \
  case Op::name:          \
    return a.name();
    OPSMITH_UNARY_OPERATIONS(OPSMITH_ROW)
#undef OPSMITH_ROW
#define OPSMITH_ROW(name) \
  case Op::name:          \
    return a.name(b);
    OPSMITH_BINARY_OPERATIONS(OPSMITH_ROW)
#undef OPSMITH_ROW
    default:
      return a.choose(b, read(instruction, 2, run));
  }
}

// In float64 or int64, on the first element of the run.
template <class T>
OPSMITH_APART T apply_exactly(const Instruction& instruction, Run run) {
  const Op op = instruction.op;
  const T a = read_one<T>(instruction, 0, run);
  const T b = instruction.inputs > 1 ? read_one<T>(instruction, 1, run) : a;
  const T c = instruction.inputs > 2 ? read_one<T>(instruction, 2, run) : b;
  if constexpr (std::is_integral_v<T>) {
    cuda::require(b != 0 || (op != Op::floor_divide && op != Op::remainder), "formula",
                  "an integer is divided by zero");
    return wrapped(evaluate(op, a, b, c), instruction.wraps_to);
  } else {
    return evaluate(op, a, b, c);
  }
}

template <class T>
struct Join {
  OPSMITH_INLINE T operator()(T a, T b) const {
    if (reduction != Op::sum) {
      return evaluate_either<T>(reduction == Op::amax ? Op::amax : Op::amin, a, b, 0);
    }
    if constexpr (std::is_integral_v<T>) {
      return static_cast<uint64_t>(a) + b;
    } else {
      return a + b;
    }
  }

  OPSMITH_INLINE T neutral() const {
    using Limits = std::numeric_limits<T>;
    constexpr T kHigh = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr T kLow = Limits::has_infinity ? -kHigh : Limits::lowest();
    return reduction == Op::sum ? 0 : reduction == Op::amax ? kLow : kHigh;
  }

  Op reduction;
};

template <class Fused>
struct StepsOf;

template <class... Step>
struct StepsOf<Steps<Step...>> {
  static constexpr int kCount = sizeof...(Step);

  // False, with `index` counted from the next formula's steps, unless it is one of
  // these.
  OPSMITH_INLINE static bool apply([[maybe_unused]] int& index,
                                   [[maybe_unused]] const Instruction& instruction,
                                   [[maybe_unused]] Run run,
                                   [[maybe_unused]] Real& result) {
    return ((index-- == 0 && (result = apply_step<Step>(instruction, run), true)) ||
            ...);
  }
};

template <class... Formula>
class Interpreter {
 public:
  template <class Wanted>
  static constexpr int first_step_of() {
    int first = 0;
    (void)((std::is_same_v<Wanted, Formula> ||
            (first += StepsOf<typename Formula::Steps>::kCount, false)) ||
           ...);
    return first;
  }

  static void launch(cuda::Queue queue, int64_t blocks, const Arguments& arguments) {
    cuda::launch_blocks(queue, blocks, arguments.tile_memory ? 0 : arguments.tile_bytes,
                        Interpreter{arguments});
  }

  OPSMITH_ELEMENT void operator()() const {
    char* const memory =
        arguments.tile_memory
            ? arguments.tile_memory + cuda::block_index() * arguments.tile_bytes
            : cuda::shared_memory();
    const char* const code = arguments.long_code ? arguments.long_code : arguments.code;
    for (int64_t tile = cuda::block_index(); tile < arguments.tiles;
         tile += cuda::block_count()) {
      const Instruction* next = beyond<Instruction>(code, 0);
      for (int left = arguments.instructions; left > 0; --left) {
        const Work work{*next, {tile, memory}, arguments.first_step};
        if (next->domain == Domain::kFloat32) {
          work.template run<float, double>();
        } else if (next->domain == Domain::kFloat64) {
          work.template run<double, double>();
        } else {
          work.template run<int64_t, int64_t>();
        }
        cuda::sync_block();
        next = beyond<Instruction>(next, next->next);
      }
    }
  }

  Arguments arguments;

 private:
  OPSMITH_APART static Real apply_fused(const Instruction& instruction, Run run,
                                        int index) {
    Real result = 0;
    (void)(StepsOf<typename Formula::Steps>::apply(index, instruction, run, result) ||
           ...);
    return result;
  }

  // One instruction on one tile.
  struct Work {
    template <class T, class Total>
    OPSMITH_INLINE void run() const {
      const int64_t first = tile.index * instruction.per_tile;
      const int64_t end = first + instruction.per_tile < instruction.count
                              ? first + instruction.per_tile
                              : instruction.count;
      instruction.width ? reduce<T, Total>(first, end) : map<T>(first, end);
    }

    // Calls `visit(run, values)` for the `count` elements from `first` on. Unless T is
    // float, a run has one.
    template <class T, class Visit>
    OPSMITH_INLINE void compute(int64_t first, int64_t count,
                                const Visit& visit) const {
      OPSMITH_UNROLL(1)
      for (int done = 0; done < kLanes && done < count;) {
        const auto [row, column] = instruction.inner_size.divide(first + done);
        Run run{tile, row, column, 1};
        if constexpr (std::is_same_v<T, float>) {
          const int64_t room = instruction.inner_size.value() - column;
          const int left = (count < kLanes ? count : kLanes) - done;
          run.count = room < left ? room : left;
          visit(run,
                instruction.fused < 0
                    ? apply_single(instruction, run)
                    : apply_fused(instruction, run, first_step + instruction.fused));
        } else {
          visit(run, apply_exactly<T>(instruction, run));
        }
        done += run.count;
      }
    }

    template <class T>
    OPSMITH_INLINE void map(int64_t first, int64_t end) const {
      constexpr int kEach = std::is_same_v<T, float> ? kLanes : 1;
      for (int64_t at = first + cuda::thread_index() * kEach; at < end;
           at += cuda::kBlockSize * kEach) {
        compute<T>(at, kEach == 1 ? 1 : end - at, [&](Run run, auto values) {
          if constexpr (std::is_same_v<decltype(values), Real>) {
            write(instruction, run, values);
          } else {
            write_one(instruction, run, values);
          }
        });
      }
    }

    // In their order, however the strides cut them into runs.
    template <class T>
    OPSMITH_INLINE T total_of_pack(int64_t first, int64_t count) const {
      const Join<T> join{instruction.reduction};
      T total = join.neutral();
      compute<T>(first, count, [&]([[maybe_unused]] Run run, auto values) {
        if constexpr (std::is_same_v<decltype(values), Real>) {
          OPSMITH_EACH_LANE {
            total = i < run.count ? join(total, values.lanes[i]) : total;
          }
        } else {
          total = join(total, values);
        }
      });
      return total;
    }

    template <class T, class Total>
    OPSMITH_INLINE void reduce(int64_t first, int64_t end) const {
      const Join<Total> join{instruction.reduction};
      const int width = instruction.width, lane = cuda::thread_index() & (width - 1);
      // Threads without a total of their own still take part in joining.
      for (; first < end; first += cuda::kBlockSize / width) {
        const int64_t own = first + cuda::thread_index() / width;
        const auto [chunk, which] = instruction.totals.divide(own);
        const int64_t start = chunk * instruction.chunk,
                      rest = instruction.length - start;
        const int64_t length = rest < instruction.chunk ? rest : instruction.chunk;
        Total total = join.neutral();
        for (int64_t at = lane * kLanes; own < end && at < length;
             at += width * kLanes) {
          total = join(total, total_of_pack<T>(which * instruction.length + start + at,
                                               length - at));
        }
        total = cuda::join_threads(total, width, join);
        if (own < end && lane == 0) {
          write_one(instruction, Run{tile, 0, own, 1}, total);
        }
      }
    }

    const Instruction& instruction;
    Tile tile;
    int first_step;
  };
};

struct Upload {
  OPSMITH_ELEMENT void operator()(int64_t thread) const { to[thread] = bytes[thread]; }

  char* to;
  char bytes[kMostCodeBytes];
};

}  // namespace

// As the arguments of kernels, which a CUDA graph keeps and nothing waits for.
void upload(cuda::Queue queue, std::span<const char> code, char* to) {
  for (size_t done = 0; done < code.size(); done += kMostCodeBytes) {
    const size_t count = std::min<size_t>(code.size() - done, kMostCodeBytes);
    Upload kernel{to + done, {}};
    std::copy_n(code.data() + done, count, kernel.bytes);
    cuda::launch(queue, count, kernel);
  }
}

}  // namespace opsmith::formula::device
