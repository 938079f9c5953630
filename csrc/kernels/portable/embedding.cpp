#include <algorithm>
#include <limits>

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
  for_each_code<kBits>(row, width, [=](int64_t column, int code) {
    out[column] = code * from.scale + from.bias;
  });
}

template <int kBits, class Index, Reduction kReduction>
int64_t reduce(const PackedRows& rows, const Members& members, float* out) {
  constexpr bool kIsMax = kReduction == Reduction::kMax;
  if (members.is_first) {
    std::fill_n(out, rows.width, kIsMax ? -std::numeric_limits<float>::infinity() : 0);
  }
  const auto* indices = static_cast<const Index*>(members.indices);
  int64_t kept = 0;
  for (int64_t i = 0; i < members.count; ++i) {
    const int64_t index = indices[i];
    if (index < 0 || index >= rows.count) {
      return -1;
    }
    if (index == members.padding_index) {
      continue;
    }
    ++kept;
    const uint8_t* row = rows.bytes + index * rows.stride;
    const RowScaling from = Row<kBits>::scaling(row, rows.width);
    const float weight = kReduction == Reduction::kWeightedSum ? members.weights[i] : 1;
    for_each_code<kBits>(row, rows.width, [=](int64_t column, int code) {
      const float value = code * from.scale + from.bias;
      out[column] =
          kIsMax ? std::max(out[column], value) : out[column] + value * weight;
    });
  }
  return kept;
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
