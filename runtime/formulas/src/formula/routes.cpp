#include "opsmith/formula/routes.h"

#include "opsmith/formula/rectangle.h"

namespace opsmith::formula {
namespace {

Loop loop_of(const Plan& plan, const Step& step, const Table& table, Loops fused) {
  if (step.fused || step.domain != Domain::kFloat32) {
    return step.fused ? fused[*step.fused] : Loop{};
  }
  const bool has_codes = size_of(plan.buffers[step.out.buffer].dtype) == 1;
  const Sink sink = step.reduction ? sink_of(*step.reduction)
                    : has_codes    ? Sink::kCodes
                                   : Sink::kFloats;
  return step.op == Op::clone ? table.copy[static_cast<int>(sink)]
                              : table.single[static_cast<int>(step.op)];
}

}  // namespace

Route::Route(const Plan& plan, const Phase& phase, const Step& step, const Table& table,
             Loops fused)
    : step(step),
      loop(loop_of(plan, step, table, fused)),
      is_one_tile_(phase.tiles == 1) {
  if (step.domain != Domain::kFloat32 || step.sizes.size() > 2 ||
      step.run_dimensions > 1 || (step.crosses_tiles && !is_one_tile_) ||
      step.is_vertical || (step.sizes.back() % kPack != 0 && !step.may_overrun)) {
    return;
  }
  const int64_t rows = is_one_tile_ ? 1 : phase.rows;
  const bool has_runs = step.sizes.size() == 2;
  // How far a row of the phase goes along the step's first dimension.
  const int64_t advance = step.sizes[0] / rows;
  const bool cuts_a_pack =
      !step.may_overrun && !is_one_tile_ &&
      (step.reduction || advance * phase.rows_per_tile % kPack != 0);
  if (step.sizes[0] % rows != 0 || (!has_runs && cuts_a_pack)) {
    return;
  }
  length_ = has_runs ? step.sizes[1] : 0;
  (has_runs ? runs_per_row_ : length_per_row_) = advance;

  for (size_t t = 0; t <= step.inputs.size(); ++t) {
    const View& view = t ? step.inputs[t - 1] : step.out;
    const Buffer& buffer = plan.buffers[view.buffer];
    const std::optional<Access> access = t ? direct_input(step, view, buffer.dtype)
                                         : step.reduction
                                             ? Access::kResult
                                             : direct_output(step, buffer.dtype, loop);
    if (!access || buffer.is_quantized) {
      reaches_.clear();
      return;
    }
    const int64_t size = size_of(buffer.dtype);
    const int64_t left_behind = buffer.kind == Buffer::kTiled ? buffer.numel / rows : 0;
    reaches_.push_back({view.buffer, &buffer, view.offset * size,
                        (advance * view.strides[0] - left_behind) * size,
                        has_runs ? view.strides[0] * size : 0, *access});
  }
}

void Route::run_directly(const Bases& bases, int64_t first, int64_t end,
                         Lookahead& lookahead) const {
  const int64_t rows = is_one_tile_ ? 1 : end - first;
  Block block = block_of(step, runs_per_row_ ? rows * runs_per_row_ : 1,
                         length_ + whole_packs(rows * length_per_row_), lookahead);
  for (size_t t = 0; t < reaches_.size(); ++t) {
    const Reach& reach = reaches_[t];
    const int64_t offset = reach.offset + first * reach.per_row_of_phase;
    (t ? block.inputs[t - 1] : block.out) = {bases.of(reach.id, *reach.buffer) + offset,
                                             reach.per_run, reach.access};
  }
  loop.run(block);
}

}  // namespace opsmith::formula
