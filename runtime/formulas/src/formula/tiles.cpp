// Runs a plan on the CPU: each phase in turn, a tile at a time on each thread.
#include <algorithm>
#include <limits>
#include <memory>

#include "opsmith/formula/exact.h"
#include "opsmith/formula/rectangle.h"
#include "opsmith/formula/routes.h"
#include "opsmith/formula/streams.h"
#include "opsmith/parallel.h"

namespace opsmith::formula {
namespace {

struct alignas(64) Line {
  char bytes[64];
};

// Each thread keeps a little, and frees more than that.
class Scratch {
 public:
  Scratch(int64_t bytes, std::vector<Line>& kept) {
    constexpr int64_t kKeptBytes = 1 << 20;
    const size_t lines = bytes / sizeof(Line);
    if (bytes > kKeptBytes) {
      own_.reset(new Line[lines]);
    } else if (kept.size() < lines) {
      kept.resize(lines);
    }
    data = reinterpret_cast<char*>(own_ ? own_.get() : kept.data());
  }

  char* data;

 private:
  std::unique_ptr<Line[]> own_;
};

struct Kept {
  std::vector<Line> whole, tiled;
};

// Apart, so that a caller looks it up only once.
[[gnu::noinline]] Kept& kept_by_this_thread() {
  thread_local Kept kept;
  return kept;
}

template <class Total>
void start_totals(Op reduction, char* totals, int64_t count) {
  using Limits = std::numeric_limits<Total>;
  const Total high = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const Total low = Limits::has_infinity ? -high : Limits::lowest();
  std::fill_n(reinterpret_cast<Total*>(totals), count,
              reduction == Op::sum    ? 0
              : reduction == Op::amax ? low
                                      : high);
}

void start_totals(const Step& step, char* totals, int64_t count) {
  step.domain == Domain::kInt64 ? start_totals<int64_t>(*step.reduction, totals, count)
                                : start_totals<double>(*step.reduction, totals, count);
}

template <class Total, class T>
void finish_totals(Op reduction, char* memory, int64_t parts, int64_t count,
                   char* out) {
  Total* const totals = reinterpret_cast<Total*>(memory);
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t i = 0; i < count; ++i) {
      totals[i] = evaluate(reduction, totals[i], totals[part * count + i]);
    }
  }
  std::copy_n(totals, count, reinterpret_cast<T*>(out));
}

void finish_totals(const Step& step, char* totals, int64_t parts, int64_t count,
                   char* out) {
  const auto finish = step.domain == Domain::kFloat32 ? finish_totals<double, float>
                      : step.domain == Domain::kFloat64
                          ? finish_totals<double, double>
                          : finish_totals<int64_t, int64_t>;
  finish(*step.reduction, totals, parts, count, out);
}

struct Execution {
  const Plan& plan;
  std::span<const Memory> tensors;
  const Table& table;
  char* whole;
};

// The rows from `first` up to `end` of a phase.
class Tile {
 public:
  Tile(const Execution& execution, const Phase& phase, char* scratch,
       Lookahead& lookahead, int64_t part, int64_t first, int64_t end)
      : execution_(execution),
        phase_(phase),
        bases_{execution.tensors, execution.whole, scratch},
        lookahead_(lookahead),
        part_(part),
        first_(first),
        end_(end) {}

  void run(const Route& route) const {
    const Step& step = route.step;
    if (route.is_direct()) {
      return route.run_directly(bases_, first_, end_, lookahead_);
    }
    if (!step.reduction || step.crosses_tiles) {
      return walk(step, route.loop);
    }
    const Buffer& out = buffer(step.out.buffer);
    const int64_t per_row = out.numel / phase_.rows, count = (end_ - first_) * per_row;
    char* const totals = address(step.totals, first_ * per_row);
    start_totals(step, totals, count);
    walk(step, route.loop);
    finish_totals(step, totals, 1, count, address(step.out.buffer, first_ * per_row));
  }

 private:
  const Buffer& buffer(int id) const { return execution_.plan.buffers[id]; }

  char* address(int id, int64_t element) const {
    const Buffer& own = buffer(id);
    element -= own.kind == Buffer::kTiled ? first_ * (own.numel / phase_.rows) : 0;
    return bases_.of(id, own) + element * size_of(own.dtype);
  }

  // Cuts the tile's elements into rectangles of the step's last two loops.
  void walk(const Step& step, Loop loop) const {
    const size_t outer = step.sizes.size() - step.run_dimensions,
                 count = step.inputs.size();
    const int64_t length = numel_of(std::span(step.sizes).subspan(outer));
    const int64_t height = outer ? step.sizes[outer - 1] : 1;
    const int64_t per_row = numel_of(step.sizes) / phase_.rows, end = end_ * per_row;
    Rectangle r(step, execution_.table, loop, lookahead_);
    for (int64_t at = first_ * per_row; at < end; at += r.rows * r.length) {
      const int64_t row = at / length;
      r.column = at - row * length;
      r.length = std::min(length - r.column, end - at);
      r.rows =
          r.length < length ? 1 : std::min((end - at) / length, height - row % height);
      int64_t offsets[kMostOperands + 1] = {};
      for (int64_t d = outer, rest = row; rest > 0; --d) {
        const int64_t index = d > 1 ? rest % step.sizes[d - 1] : rest;
        rest = d > 1 ? rest / step.sizes[d - 1] : 0;
        for (size_t t = 0; t <= count; ++t) {
          offsets[t] += index * (t < count ? step.inputs[t] : step.out).strides[d - 1];
        }
      }
      for (size_t t = 0; t < count; ++t) {
        r.inputs[t] = operand(step.inputs[t], step.inputs[t].buffer, offsets[t], outer);
      }
      offsets[count] += step.crosses_tiles ? part_ * buffer(step.out.buffer).numel : 0;
      r.out = operand(step.out, step.reduction ? step.totals : step.out.buffer,
                      offsets[count], outer);
      formula::run(r);
    }
  }

  Operand operand(const View& view, int id, int64_t offset, size_t outer) const {
    const Buffer& own = buffer(id);
    return {address(id, view.offset + offset),
            outer ? view.strides[outer - 1] * size_of(own.dtype) : 0, own.dtype,
            own.is_quantized ? &execution_.tensors[id].affine : nullptr, &view};
  }

  const Execution& execution_;
  const Phase& phase_;
  Bases bases_;
  Lookahead& lookahead_;
  int64_t part_, first_, end_;
};

void run_parts(const Execution& execution, const Phase& phase,
               std::span<const Route> routes, Kept& kept, int64_t begin, int64_t end) {
  const Scratch scratch(phase.scratch_bytes, kept.tiled);
  const auto run_tiles = [&](int64_t part, int64_t first, int64_t last,
                             Lookahead& next) {
    const Tile tile(execution, phase, scratch.data, next, part,
                    first * phase.rows_per_tile,
                    std::min(last * phase.rows_per_tile, phase.rows));
    for (const Route& route : routes) {
      tile.run(route);
    }
  };
  const bool needs_no_tiles = routes.size() == 1 && !routes[0].step.reduction &&
                              phase.tiles < Streams::kFewestTiles;
  if (phase.tiles == 1 || needs_no_tiles) {
    Lookahead nothing;
    return run_tiles(0, begin, end, nothing);
  }
  const Streams streams(execution.plan, phase, execution.tensors);
  for (int64_t part = begin; part < end; ++part) {
    const int64_t last = (part + 1) * phase.tiles / phase.parts;
    for (int64_t tile = part * phase.tiles / phase.parts; tile < last; ++tile) {
      Lookahead next = streams.of_tile(tile + 1);
      run_tiles(part, tile, tile + 1, next);
    }
  }
}

void run_phase(const Execution& execution, const Phase& phase,
               std::span<const Route> routes, Kept& kept) {
  const std::vector<Buffer>& buffers = execution.plan.buffers;
  for (const Route& route : routes) {
    if (const Step& step = route.step; step.crosses_tiles && !route.is_direct()) {
      const Buffer& totals = buffers[step.totals];
      start_totals(step, execution.whole + totals.offset, totals.numel);
    }
  }
  if (phase.is_threaded) {
    parallel_for(0, phase.parts, 1, [&](int64_t begin, int64_t end) {
      run_parts(execution, phase, routes, kept_by_this_thread(), begin, end);
    });
  } else {
    run_parts(execution, phase, routes, kept, 0, phase.parts);
  }
  for (const Route& route : routes) {
    if (const Step& step = route.step; step.crosses_tiles && !route.is_direct()) {
      const Buffer& out = buffers[step.out.buffer];
      finish_totals(step, execution.whole + buffers[step.totals].offset, phase.parts,
                    out.numel, execution.whole + out.offset);
    }
  }
}

Routes routes_of(const Plan& plan, const Table& table, Loops fused) {
  Routes routes;
  for (const Phase& phase : plan.phases) {
    std::vector<Route>& own = routes.emplace_back();
    for (const Step& step : phase.steps) {
      own.emplace_back(plan, phase, step, table, fused);
    }
  }
  return routes;
}

}  // namespace

void run_on_cpu(const Plan& plan, std::span<const Memory> tensors, Isa isa,
                Loops fused) {
  const Table& table = OPSMITH_TABLE(isa, kTable);
  if (!plan.for_cpu) {
    plan.for_cpu = std::make_shared<Routes>(routes_of(plan, table, fused));
  }
  Kept& kept = kept_by_this_thread();
  const Scratch whole(plan.scratch_bytes, kept.whole);
  const Execution execution{plan, tensors, table, whole.data};
  for (size_t p = 0; p < plan.phases.size(); ++p) {
    run_phase(execution, plan.phases[p], (*plan.for_cpu)[p], kept);
  }
}

}  // namespace opsmith::formula
