// Packs, reads and pools the rows of embedding tables. An index or an offset out of
// range is a device-side assertion, and nothing is read through it.
#pragma once

#include "kernels/element.h"
#include "kernels/embedding/embedding.h"
#include "opsmith/cuda/operands.h"

namespace qops::cuda {

// Dense int32 or int64.
struct Integers {
  OPSMITH_ELEMENT int64_t operator[](int64_t i) const {
    return is_wide ? static_cast<const int64_t*>(data)[i]
                   : static_cast<const int32_t*>(data)[i];
  }

  const void* data = nullptr;
  int64_t count = 0;
  bool is_wide = false;
};

struct Bags {
  int64_t count;
  Integers indices;
  // Without any, each bag has `size` indices. One more than `count` ends the last bag.
  Integers offsets;
  int64_t size;
  const float* weights;   // one for each index, or null
  int64_t padding_index;  // negative for none
  kernels::BagMode mode;
};

// `failed` gets a flag for each row.
void pack_rows(opsmith::cuda::Queue queue, const float* values, int64_t count,
               int64_t width, int bits, uint8_t* packed, bool* failed);

// Asserts on the device that the table was not packed with the other number of bits.
void check_bits(opsmith::cuda::Queue queue, const kernels::PackedRows& rows);

// Reads `count` rows: those at `indices`, or if it has none, the first.
void look_up(opsmith::cuda::Queue queue, const kernels::PackedRows& rows,
             Integers indices, int64_t count, float* out);

void pool_bags(opsmith::cuda::Queue queue, const kernels::PackedRows& rows,
               const Bags& bags, float* out);

}  // namespace qops::cuda
