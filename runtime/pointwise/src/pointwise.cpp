// One 8-bit input becomes a table. Several take a float32 vector loop when its error is
// sure to be small, and everything else is evaluated in float64.
#include <numeric>

#include "opsmith/description.h"
#include "opsmith/elementwise.h"
#include "opsmith/instruction_sets.h"
#include "opsmith/library.h"
#include "opsmith/pointwise/kernel.h"
#include "opsmith/pointwise/table.h"

namespace opsmith::pointwise {
namespace {

// With the half of a code that rounding takes, this stays under 0.52.
constexpr double kMostError = 0.015;

template <class T>
using Few = SmallVector<T, 4>;

bool use_avx2() {
  static const bool can = includes(choose_isa(kLibrary.isa_variable), Isa::avx2);
  return can;
}

template <class Code>
void run_exactly(const Job& job, const Code* const* inputs, Code* out, int64_t count) {
  constexpr int64_t kBlock = 256;
  Few<Scratch<double, kBlock>> blocks(job.inputs.size());
  Few<double*> columns;
  for (auto& block : blocks) {
    columns.push_back(block.items);
  }
  const double inverse = 1 / job.out.scale, zero_point = job.out.zero_point;
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t length = std::min(kBlock, count - first);
    for (size_t t = 0; t < columns.size(); ++t) {
      const double origin = job.inputs[t].zero_point, scale = job.inputs[t].scale;
      std::transform(inputs[t] + first, inputs[t] + first + length, columns[t],
                     [=](Code code) { return (code - origin) * scale; });
    }
    job.formula.exact(columns.data(), job.scalars.data(), length);
    std::transform(columns[0], columns[0] + length, out + first, [=](double real) {
      return nearest_exactly<Code>(real * inverse, zero_point);
    });
  }
}

// Calls `kernel(inputs, out, count)` on contiguous runs, on several threads.
template <class Code, class Kernel>
void for_all(const Job& job, int64_t grain, const Kernel& kernel) {
  const Tensor& out = job.out.codes;
  Code* const results = out.mutable_data_ptr<Code>();
  const auto is_like_out = [&](const Operand& input) {
    return input.codes.sizes().equals(out.sizes()) &&
           input.codes.strides().equals(out.strides());
  };
  if (std::ranges::all_of(job.inputs, is_like_out)) {
    const auto run = [&](int64_t begin, int64_t end) {
      Few<const Code*> pieces;
      for (const Operand& input : job.inputs) {
        pieces.push_back(input.codes.const_data_ptr<Code>() + begin);
      }
      kernel(pieces.data(), results + begin, end - begin);
    };
    const int64_t count = out.numel();
    return count <= grain ? run(0, count) : parallel_for(0, count, grain, run);
  }
  Few<StridedInput<Code>> readers;
  for (const Operand& input : job.inputs) {
    readers.emplace_back(input.codes.const_data_ptr<Code>(), geometry(input.codes),
                         geometry(out));
  }
  parallel_for(0, out.numel(), grain, [&](int64_t begin, int64_t end) {
    Few<Scratch<Code, kRun>> scratch(readers.size());
    Few<const Code*> pieces(readers.size());
    for (int64_t first = begin; first < end; first += kRun) {
      const int64_t count = std::min(kRun, end - first);
      for (size_t t = 0; t < readers.size(); ++t) {
        pieces[t] = readers[t].read(first, count, scratch[t].items);
      }
      kernel(pieces.data(), results + first, count);
    }
  });
}

std::optional<Clamp> as_clamp(const Table& table, uint8_t flip) {
  const auto ordered = [&](int code) -> uint8_t {
    return table.entries[code ^ flip] ^ flip;
  };
  const Clamp clamp{flip, ordered(0), ordered(255)};
  for (int code = 0; code < 256; ++code) {
    if (ordered(code) != std::min<int>(std::max<int>(code, clamp.low), clamp.high)) {
      return std::nullopt;
    }
  }
  return clamp;
}

struct Tabulated {
  const Compiled* formula = nullptr;
  SmallVector<uint64_t, 8> parameters;  // as bits, so that -0.0 is not 0.0
  Table table;
  std::optional<Clamp> clamp;
};

// A model calls each layer with the same parameters again and again, and a table takes
// longer to fill than a few thousand elements take to look up.
template <class Code>
const Tabulated& tabulate(const Job& job) {
  const Operand &in = job.inputs[0], &out = job.out;
  decltype(Tabulated::parameters) parameters{
      std::bit_cast<uint64_t>(in.scale), static_cast<uint64_t>(in.zero_point),
      std::bit_cast<uint64_t>(out.scale), static_cast<uint64_t>(out.zero_point)};
  for (const double scalar : job.scalars) {
    parameters.push_back(std::bit_cast<uint64_t>(scalar));
  }
  uint64_t hash = reinterpret_cast<uintptr_t>(&job.formula);
  for (const uint64_t bits : parameters) {
    hash = (hash ^ bits ^ (hash >> 32)) * 0x9E3779B97F4A7C15;
  }
  constexpr int kSlotBits = 6;
  thread_local std::vector<Tabulated> recent(1 << kSlotBits);
  Tabulated& slot = recent[hash >> (64 - kSlotBits)];
  if (slot.formula != &job.formula || slot.parameters != parameters) {
    std::iota(std::begin(slot.table.entries), std::end(slot.table.entries), 0);
    Code* const entries = reinterpret_cast<Code*>(slot.table.entries);
    run_exactly<Code>(job, &entries, entries, 256);
    slot.clamp = as_clamp(slot.table, std::is_signed_v<Code> ? 0x80 : 0);
    slot.formula = &job.formula;
    slot.parameters = std::move(parameters);
  }
  return slot;
}

template <class Code>
void run_table(const Job& job) {
  const Tabulated& tabulated = tabulate<Code>(job);
  const Table& table = tabulated.table;
  const std::optional<Clamp>& clamp = tabulated.clamp;
  const int64_t grain = clamp ? 4 * kGrain : kGrain;
  for_all<Code>(job, grain, [&](const Code* const* inputs, Code* codes, int64_t count) {
    const auto* in = reinterpret_cast<const uint8_t*>(inputs[0]);
    auto* out = reinterpret_cast<uint8_t*>(codes);
    if (!use_avx2()) {
      std::transform(in, in + count, out,
                     [&](uint8_t code) { return table.entries[code]; });
    } else if (clamp) {
      clamp_avx2(*clamp, in, out, count);
    } else {
      look_up_avx2(table, in, out, count);
    }
  });
}

bool is_signed(const Job& job) {
  return job.out.codes.scalar_type() == ScalarType::Char;
}

template <class Code>
void run_single(const Job& job) {
  Few<float> scales;
  Few<int32_t> zero_points;
  for (const Operand& input : job.inputs) {
    scales.push_back(static_cast<float>(input.scale));
    zero_points.push_back(static_cast<int32_t>(input.zero_point));
  }
  const auto& loops = std::get<Loops<Code>>(job.formula.loops);
  const auto loop = use_avx2() ? loops.avx2 : loops.portable;
  for_all<Code>(job, kGrain, [&](const Code* const* inputs, Code* out, int64_t count) {
    loop({inputs, scales.data(), zero_points.data(), job.scalars.data(),
          static_cast<float>(1 / job.out.scale),
          static_cast<int32_t>(job.out.zero_point), out, count});
  });
}

}  // namespace

// The kernel's arguments are the inputs, each tensor followed by its scale and zero
// point, and then the output.
Job::Job(const Compiled& formula, const Invocation& invocation)
    : formula(formula), out{invocation.tensor(invocation.arguments.size() - 1), 0, 0} {
  const bool has_own_scale = invocation.form.structure->scheme == Scheme::kPerTensor;
  size_t next = 0;
  for (const Form::Input& input : invocation.form.inputs) {
    if (input.is_quantized) {
      inputs.push_back({invocation.tensor(next), invocation.real(next + 1),
                        invocation.integer(next + 2)});
      next += 3;
    } else if (input.name == "scale") {
      out.scale = invocation.real(next++);
    } else if (input.name == "zero_point") {
      out.zero_point = invocation.integer(next++);
    } else {
      scalars.push_back(invocation.real(next++));
    }
  }
  if (!has_own_scale) {
    out.scale = inputs[0].scale;
    out.zero_point = inputs[0].zero_point;
  }
}

const Table& table_for(const Job& job) {
  return (is_signed(job) ? tabulate<int8_t>(job) : tabulate<uint8_t>(job)).table;
}

bool is_single_enough(const Job& job) {
  const Bounds codes = is_signed(job) ? Bounds{-128, 127, 0} : Bounds{0, 255, 0};
  Few<Bounds> tensors, scalars;
  for (const Operand& input : job.inputs) {
    const Bounds steps{codes.low - input.zero_point, codes.high - input.zero_point, 0};
    tensors.push_back(steps * Estimate::constant(input.scale));
  }
  for (const double scalar : job.scalars) {
    scalars.push_back(Estimate::constant(scalar));
  }
  const Bounds real = job.formula.estimate(tensors.data(), scalars.data());
  // This also keeps the result below 2^22 codes, as the loops' rounding needs.
  return (real * Estimate::constant(1 / job.out.scale)).error <= kMostError;
}

void run(const Job& job) {
  const Operand& out = job.out;
  if (out.codes.numel() == 0) {
    return;
  }
  with_code_type(out.codes, [&]<class Code>() {
    if constexpr (sizeof(Code) == 1) {
      if (job.inputs.size() == 1) {
        return run_table<Code>(job);
      }
      if (is_single_enough(job)) {
        return run_single<Code>(job);
      }
    }
    for_all<Code>(job, kGrain / 8,
                  [&](const Code* const* codes, Code* to, int64_t count) {
                    run_exactly(job, codes, to, count);
                  });
  });
}

}  // namespace opsmith::pointwise
