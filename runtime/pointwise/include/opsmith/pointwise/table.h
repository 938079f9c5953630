// A function of one byte, as a table. Free of torch.
#pragma once

#include <cstdint>

namespace opsmith::pointwise {

struct Table {
  // By the bits of the input, so a signed -1 is at 255.
  alignas(32) uint8_t entries[256];
};

// The entries that a vector clamp would give, as many formulas' are.
struct Clamp {
  // Flipping this bit orders signed bytes as unsigned ones.
  uint8_t flip;
  uint8_t low;
  uint8_t high;
};

void look_up_avx2(const Table& table, const uint8_t* in, uint8_t* out, int64_t count);
void clamp_avx2(Clamp clamp, const uint8_t* in, uint8_t* out, int64_t count);

}  // namespace opsmith::pointwise
