// Packs, reads and pools the rows of quantized embedding tables. Results are dense.
#pragma once

#include <optional>
#include <span>

#include "kernels/embedding/embedding_table.h"
#include "kernels/threads.h"

namespace qops::kernels {

enum class BagMode { kSum, kMean, kMax };

template <class Index>
struct Bags {
  std::span<const Index> indices;
  // Bag b has the indices from bounds[b] to bounds[b + 1], which the caller has
  // checked.
  std::span<const int64_t> bounds;
  const float* weights;   // one for each index, or null; only with kSum
  int64_t padding_index;  // negative for none
  BagMode mode;
};

// Returns the first row that cannot be packed, if any.
std::optional<int64_t> pack_rows(const float* values, int64_t count, int64_t width,
                                 int bits, uint8_t* packed, const Threads& threads);

void unpack_rows(const PackedRows& rows, float* out, const Threads& threads);

// These two return false if an index is out of range. Index is int32_t or int64_t.
template <class Index>
bool look_up(const PackedRows& rows, std::span<const Index> indices, float* out,
             const Threads& threads);

template <class Index>
bool pool_bags(const PackedRows& rows, const Bags<Index>& bags, float* out,
               const Threads& threads);

}  // namespace qops::kernels
