// The large tensors that a phase goes through from end to end, so that its loops can
// ask the cache for the next tile while they compute this one.
#pragma once

#include "opsmith/formula/plan.h"

namespace opsmith::formula {

class Streams {
 public:
  // Less than this is in the cache already, or else soon read.
  static constexpr int64_t kFewestTiles = 8;

  Streams(const Plan& plan, const Phase& phase, std::span<const Memory> tensors);

  Lookahead of_tile(int64_t tile) const;

 private:
  struct Stream {
    uintptr_t start;
    int64_t tile_bytes;
  };

  void add(const Phase& phase, const Buffer& buffer, const char* data);

  Stream streams_[kMostOperands];
  int count_ = 0;
  int64_t piece_bytes_ = INT64_MAX;
  int64_t period_ = 0;
};

}  // namespace opsmith::formula
