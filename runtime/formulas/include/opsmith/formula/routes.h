// How the CPU gets to each step of a plan. Most steps need one call of their loop for a
// tile, which is worked out here once and for all.
#pragma once

#include "opsmith/formula/plan.h"

namespace opsmith::formula {

// What the offsets of a plan's buffers count from.
struct Bases {
  char* of(int id, const Buffer& buffer) const {
    return buffer.kind == Buffer::kTensor  ? tensors[id].data
           : buffer.kind == Buffer::kTiled ? tiled + buffer.offset
           : buffer.kind == Buffer::kWhole
               ? whole + buffer.offset
               : reinterpret_cast<char*>(const_cast<int64_t*>(&buffer.bits));
  }

  std::span<const Memory> tensors;
  char* whole;
  char* tiled;
};

class Route {
 public:
  Route(const Plan& plan, const Phase& phase, const Step& step, const Table& table,
        Loops fused);

  // Whether the loop reaches every operand where it is, in whole packs.
  bool is_direct() const { return !reaches_.empty(); }
  // The phase's rows from `first` up to `end`.
  void run_directly(const Bases& bases, int64_t first, int64_t end,
                    Lookahead& lookahead) const;

  const Step& step;
  const Loop loop;

 private:
  // In bytes.
  struct Reach {
    int id;
    const Buffer* buffer;
    int64_t offset;
    int64_t per_row_of_phase;
    int64_t per_run;
    Access access;
  };

  // The output, and then the inputs.
  std::vector<Reach> reaches_;
  int64_t length_ = 0;
  // What each row of the phase adds to a tile: runs, or elements of its only run.
  int64_t runs_per_row_ = 0;
  int64_t length_per_row_ = 0;
  bool is_one_tile_;
};

// For each phase, one for each step.
struct Routes : std::vector<std::vector<Route>> {};

}  // namespace opsmith::formula
