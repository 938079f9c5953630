#include <algorithm>
#include <limits>
#include <span>

#include "kernels/embedding/embedding_table.h"
#include "kernels/embedding/row.h"

namespace qops::kernels::portable {
namespace {

// Calls `visit(column, code)` in a way that a compiler can vectorise.
template <int kBits, class Visit>
void for_each_code(const uint8_t* __restrict row, int64_t width, const Visit& visit) {
  int64_t column = 0;
  if constexpr (kBits == 4) {
    for (int64_t byte = 0; byte < width / 2; ++byte, column += 2) {
      visit(column, row[byte] & 15);
      visit(column + 1, row[byte] >> 4);
    }
  }
  for (; column < width; ++column) {
    visit(column, Row<kBits>::code(row, column));
  }
}

template <int kBits>
void decode(const uint8_t* row, int64_t width, float* out) {
  const RowScaling from = Row<kBits>::scaling(row, width);
  for_each_code<kBits>(
      row, width, [=](int64_t column, int code) { out[column] = from.real(code); });
}

template <int kBits, class Index, Reduction kReduction>
int64_t reduce(const PackedRows& rows, const Members& members, float* out) {
  constexpr bool kIsMax = kReduction == Reduction::kMax;
  const auto combine = [](float a, float b) { return kIsMax ? std::max(a, b) : a + b; };
  const std::span indices(static_cast<const Index*>(members.indices), members.count);
  if (std::ranges::any_of(indices, [&](Index i) { return i < 0 || i >= rows.count; })) {
    return -1;
  }
  // These members are summed apart from the earlier ones, which loses less to rounding.
  constexpr int64_t kBlock = 256;
  for (int64_t first = 0; first < rows.width; first += kBlock) {
    const int64_t columns = std::min(kBlock, rows.width - first);
    float totals[kBlock];
    std::fill_n(totals, columns, kIsMax ? -std::numeric_limits<float>::infinity() : 0);
    for (int64_t i = 0; i < members.count; ++i) {
      if (indices[i] == members.padding_index) {
        continue;
      }
      const uint8_t* row = rows.bytes + indices[i] * rows.stride;
      const RowScaling from = Row<kBits>::scaling(row, rows.width);
      const float weight =
          kReduction == Reduction::kWeightedSum ? members.weights[i] : 1;
      for_each_code<kBits>(row + Row<kBits>::code_bytes(first), columns,
                           [&](int64_t c, int code) {
                             totals[c] = combine(totals[c], from.real(code) * weight);
                           });
    }
    for (int64_t c = 0; c < columns; ++c) {
      out[first + c] =
          members.is_first ? totals[c] : combine(out[first + c], totals[c]);
    }
  }
  return members.count - std::ranges::count(indices, members.padding_index);
}

template <int kBits>
constexpr EmbeddingKernels kKernels{decode<kBits>,
                                    {reduce<kBits, int32_t, Reduction::kSum>,
                                     reduce<kBits, int32_t, Reduction::kWeightedSum>,
                                     reduce<kBits, int32_t, Reduction::kMax>},
                                    {reduce<kBits, int64_t, Reduction::kSum>,
                                     reduce<kBits, int64_t, Reduction::kWeightedSum>,
                                     reduce<kBits, int64_t, Reduction::kMax>}};

}  // namespace

constinit const EmbeddingTable kEmbedding{kKernels<8>, kKernels<4>};

}  // namespace qops::kernels::portable
