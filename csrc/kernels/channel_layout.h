// Where the channels of a dense tensor lie in its memory.
#pragma once

#include <cstdint>

#include "kernels/element.h"

namespace qops::kernels {

// The channels take turns, with `run` elements each, and do so `repeats` times.
struct ChannelLayout {
  int64_t repeats;
  int64_t channels;
  int64_t run;

  OPSMITH_ELEMENT int64_t period() const { return channels * run; }
  OPSMITH_ELEMENT int64_t size() const { return repeats * period(); }
  OPSMITH_ELEMENT int64_t channel_of(int64_t element) const {
    return element / run % channels;
  }
};

}  // namespace qops::kernels
