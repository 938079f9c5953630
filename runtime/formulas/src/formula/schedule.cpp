// Groups steps into phases, and chooses their tiles and the places of their
// temporaries.
#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "opsmith/formula/plan.h"

namespace opsmith::formula {
namespace {

// Of the largest step. Fewer cost more in calls than they gain from the cache.
constexpr int64_t kTileElements = 16384;
// Less work than this is done sooner than a second thread is woken.
constexpr int64_t kThreadedElements = 1 << 15;
constexpr int64_t kMostParts = 64;

// Into how many equal runs the step and the buffer can both be cut, such that each run
// of the step touches only its own of the buffer.
int64_t shared_rows(const Step& step, const View& view, const Buffer& buffer) {
  int64_t rows = 1, rest = 1, stride = 0;
  size_t next = 0;
  for (size_t d = 0; d < step.sizes.size(); ++d) {
    const int64_t size = step.sizes[d];
    for (; rest % size != 0 && next < buffer.sizes.size(); ++next) {
      if (const int64_t more = buffer.sizes[next]; more > 1) {
        if (rest > 1 && stride != more * buffer.strides[next]) {
          return rows;
        }
        rest *= more;
        stride = buffer.strides[next];
      }
    }
    if (size > 1 && (rest % size != 0 || view.strides[d] != stride * (rest / size))) {
      return rows;
    }
    rest /= size;
    rows *= size;
  }
  return rows;
}

bool is_row_major(const Step& step) {
  int64_t last = INT64_MAX;
  for (size_t d = 0; d < step.sizes.size(); ++d) {
    if (step.sizes[d] > 1 &&
        std::exchange(last, step.out.strides[d]) < step.out.strides[d]) {
      return false;
    }
  }
  return true;
}

// `to` must come after `from`. With one row, it cannot be in the same phase.
struct Dependence {
  size_t from, to;
  int64_t rows;
  int64_t elements;
};

class Grouping {
 public:
  Grouping(const std::vector<Buffer>& buffers, const std::vector<Step>& steps)
      : group_of_(steps.size()) {
    std::iota(group_of_.begin(), group_of_.end(), 0);
    find_dependences(buffers, steps);
    // The largest temporaries are the first to be kept within a tile.
    std::ranges::sort(dependences_, {}, [](const Dependence& each) {
      return std::tuple(-each.elements, each.to, each.from);
    });
    for (const Dependence& dependence : dependences_) {
      const size_t from = group_of_[dependence.from], to = group_of_[dependence.to];
      if (from != to && can_join(from, to)) {
        std::ranges::replace(group_of_, to, from);
      }
    }
  }

  // In an order that is right, each with its number of rows.
  std::vector<Phase> phases(const std::vector<Buffer>& buffers,
                            std::vector<Step> steps) {
    std::vector<Phase> phases;
    std::vector<bool> is_done(steps.size());
    const auto visit = [&](const auto& visit, size_t group) -> void {
      is_done[group] = true;
      Phase phase{{}, 0};
      for (const Dependence& dependence : dependences_) {
        const size_t from = group_of_[dependence.from];
        if (group_of_[dependence.to] == group && from == group) {
          phase.rows = std::gcd(phase.rows, dependence.rows);
        } else if (group_of_[dependence.to] == group && !is_done[from]) {
          visit(visit, from);
        }
      }
      for (size_t s = 0; s < steps.size(); ++s) {
        if (Step& step = steps[s]; group_of_[s] == group) {
          const bool keeps_totals = step.reduction && !step.crosses_tiles;
          phase.rows = std::gcd(
              phase.rows, keeps_totals
                              ? shared_rows(step, step.out, buffers[step.out.buffer])
                              : numel_of(step.sizes));
          phase.steps.push_back(std::move(step));
        }
      }
      phases.push_back(std::move(phase));
    };
    for (const size_t group : group_of_) {
      if (!is_done[group]) {
        visit(visit, group);
      }
    }
    return phases;
  }

 private:
  void find_dependences(const std::vector<Buffer>& buffers,
                        const std::vector<Step>& steps) {
    struct Touch {
      size_t step;
      int64_t rows;
      bool writes;
    };
    std::vector<std::vector<Touch>> touches(buffers.size());
    for (size_t s = 0; s < steps.size(); ++s) {
      const Step& step = steps[s];
      const auto touch = [&](const View& view, bool writes) {
        const Buffer& buffer = buffers[view.buffer];
        // Alone in its phase, a step can follow the order of its output in memory.
        const bool goes_alone = !is_row_major(step) &&
                                buffer.numel < numel_of(step.sizes) && !writes &&
                                !step.reduction;
        const int64_t rows = goes_alone ? 1 : shared_rows(step, view, buffer);
        for (const Touch& earlier : touches[view.buffer]) {
          if (earlier.step != s && (writes || earlier.writes)) {
            dependences_.push_back(
                {earlier.step, s, std::gcd(rows, earlier.rows), buffer.numel});
          }
        }
        touches[view.buffer].push_back({s, rows, writes});
      };
      for (const View& input : step.inputs) {
        touch(input, false);
      }
      touch(step.out, true);
    }
  }

  // Not if something must happen between the two.
  bool can_join(size_t from, size_t to) const {
    std::vector<size_t> reached{from};
    for (size_t next = 0; next < reached.size(); ++next) {
      for (const Dependence& dependence : dependences_) {
        const size_t after = group_of_[dependence.to];
        if (group_of_[dependence.from] != reached[next]) {
          continue;
        }
        if (after == to && (next > 0 || dependence.rows == 1)) {
          return false;
        }
        if (after != to && !std::ranges::count(reached, after)) {
          reached.push_back(after);
        }
      }
    }
    return true;
  }

  std::vector<size_t> group_of_;
  std::vector<Dependence> dependences_;
};

template <class Visit>
void for_each_view(Step& step, const Visit& visit) {
  std::ranges::for_each(step.inputs, visit);
  visit(step.out);
}

// Drops dimensions of 1, and joins those that every operand has in one piece.
void simplify(Step& step, bool may_reorder) {
  std::vector<size_t> order;
  for (size_t d = 0; d < step.sizes.size(); ++d) {
    if (step.sizes[d] > 1) {
      order.push_back(d);
    }
  }
  if (may_reorder) {
    std::ranges::sort(order, std::greater(),
                      [&](size_t d) { return step.out.strides[d]; });
  }
  Shape sizes;
  std::vector<size_t> kept;
  for (const size_t d : order) {
    bool joins = !kept.empty();
    for_each_view(step, [&](const View& view) {
      joins = joins && view.strides[kept.back()] == view.strides[d] * step.sizes[d];
    });
    sizes.resize(sizes.size() + !joins, 1);
    kept.resize(sizes.size());
    sizes.back() *= step.sizes[d];
    kept.back() = d;
  }
  // A reduction runs in the direction that its shape says, even along one element.
  const bool needs_run =
      kept.empty() ||
      (step.reduction && step.is_vertical == (step.out.strides[kept.back()] == 0));
  sizes.insert(sizes.end(), needs_run, 1);
  step.sizes = std::move(sizes);
  for_each_view(step, [&](View& view) {
    Shape strides(step.sizes.size());
    std::ranges::transform(kept, strides.begin(),
                           [&](size_t d) { return view.strides[d]; });
    view.strides = std::move(strides);
  });
  // A single element counts as contiguous.
  step.out.strides.back() += kept.empty() && !step.reduction;
  while (step.reduction && !step.is_vertical &&
         step.run_dimensions < step.sizes.size() &&
         step.out.strides.end()[-1 - step.run_dimensions] == 0) {
    ++step.run_dimensions;
  }
}

void choose_tiles(Phase& phase, const std::vector<Buffer>& buffers) {
  int64_t largest = 0, work = 0, totals = 0;
  for (const Step& step : phase.steps) {
    largest = std::max(largest, numel_of(step.sizes));
    work += numel_of(step.sizes);
    totals += step.crosses_tiles ? buffers[step.totals].numel : 0;
  }
  const int64_t rows = std::max<int64_t>(kTileElements / (largest / phase.rows), 1);
  phase.rows_per_tile =
      std::min(rows > kPack ? rows / kPack * kPack : rows, phase.rows);
  phase.tiles = (phase.rows + phase.rows_per_tile - 1) / phase.rows_per_tile;
  phase.parts = totals == 0 ? phase.tiles
                            : std::clamp<int64_t>(largest / totals / 16, 1,
                                                  std::min(phase.tiles, kMostParts));
  phase.is_threaded = phase.parts > 1 && work >= kThreadedElements;
}

// With room for a last pack, and on a line of the cache of its own.
int64_t padded_bytes(int64_t elements, DType dtype) {
  return ((elements + kPack) * size_of(dtype) + 63) / 64 * 64;
}

// A temporary gives its place to another after the last step that touches it.
void place_tiled(Phase& phase, std::vector<Buffer>& buffers,
                 std::vector<int>& touches) {
  std::vector<std::pair<int64_t, int64_t>> taken;
  const auto take = [&](int id) {
    Buffer& buffer = buffers[id];
    const int64_t bytes =
        padded_bytes(buffer.numel / phase.rows * phase.rows_per_tile, buffer.dtype);
    auto next = taken.begin();
    for (buffer.offset = 0; next != taken.end() && buffer.offset + bytes > next->first;
         ++next) {
      buffer.offset = next->second;
    }
    taken.insert(next, {buffer.offset, buffer.offset + bytes});
    phase.scratch_bytes = std::max(phase.scratch_bytes, buffer.offset + bytes);
    buffer.kind = Buffer::kTiled;
  };
  const auto give_back = [&](int id) {
    std::erase_if(taken,
                  [&](const auto& range) { return range.first == buffers[id].offset; });
  };
  std::vector<int> here(buffers.size());
  for (Step& step : phase.steps) {
    for_each_view(step, [&](const View& view) { ++here[view.buffer]; });
  }
  for (Step& step : phase.steps) {
    const int out = step.out.buffer;
    if (buffers[out].kind == Buffer::kWhole && here[out] == touches[out]) {
      take(out);
    }
    if (step.reduction && !step.crosses_tiles) {
      take(step.totals);
      give_back(step.totals);
    }
    for_each_view(step, [&](const View& view) {
      if (buffers[view.buffer].kind == Buffer::kTiled && --touches[view.buffer] == 0) {
        give_back(view.buffer);
      }
    });
  }
}

bool may_overrun(Step& step, const Phase& phase, const std::vector<Buffer>& buffers) {
  bool may = step.sizes.size() == 1 && !step.reduction;
  for_each_view(step, [&](const View& view) {
    const Buffer& buffer = buffers[view.buffer];
    const bool is_own = buffer.kind == Buffer::kTiled ||
                        (buffer.kind == Buffer::kWhole && phase.tiles == 1);
    may = may && ((is_own && buffer.numel == step.sizes[0] && view.strides[0] <= 1) ||
                  (&view != &step.out && view.strides[0] == 0));
  });
  return may;
}

}  // namespace

Plan schedule(std::vector<Buffer> buffers, std::vector<Step> steps) {
  std::vector<int> touches(buffers.size());
  for (Step& step : steps) {
    step.crosses_tiles &= shared_rows(step, step.out, buffers[step.out.buffer]) == 1;
    for_each_view(step, [&](const View& view) { ++touches[view.buffer]; });
  }
  Grouping grouping(buffers, steps);
  Plan plan{std::move(buffers)};
  plan.phases = grouping.phases(plan.buffers, std::move(steps));
  for (Phase& phase : plan.phases) {
    choose_tiles(phase, plan.buffers);
    place_tiled(phase, plan.buffers, touches);
    for (Step& step : phase.steps) {
      simplify(step, phase.steps.size() == 1 && !step.reduction);
      step.may_overrun = may_overrun(step, phase, plan.buffers);
      if (step.crosses_tiles) {
        plan.buffers[step.totals].numel *= phase.parts;
      }
    }
  }
  for (Buffer& buffer : plan.buffers) {
    if (buffer.kind == Buffer::kWhole) {
      buffer.offset = plan.scratch_bytes;
      plan.scratch_bytes += padded_bytes(buffer.numel, buffer.dtype);
    }
  }
  return plan;
}

}  // namespace opsmith::formula
