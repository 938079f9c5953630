#include "cuda/kernels/codes.h"
#include "cuda/kernels/embedding.h"
#include "kernels/embedding/formats.h"
#include "kernels/embedding/row.h"

namespace qops::cuda {
namespace {

using kernels::BagMode, kernels::PackedRows, kernels::Row;
using opsmith::cuda::Divisor, opsmith::cuda::Queue, opsmith::cuda::require;

constexpr int kColumns = kLanes<float>;
using Values = Pack<float, kColumns>;

// A thread takes four columns, so a warp reads one row side by side.
template <int kBits>
struct Columns {
  explicit Columns(const PackedRows& rows)
      // A table without columns still needs a thread, to check the indices.
      : rows(rows), threads(std::max<int64_t>((rows.width - 1) / kColumns + 1, 1)) {}

  OPSMITH_ELEMENT Values decode(const char* op, int64_t index, int64_t column) const {
    require(0 <= index && index < rows.count, op, "an index is out of range");
    using Format = Row<kBits>;
    const uint8_t* const row = rows.bytes + index * rows.stride;
    // Past the last column this reads the scaling, which is part of the row.
    const auto codes =
        Pack<uint8_t, kColumns * kBits / 8>::load(row + Format::code_bytes(column));
    const auto ending = Pack<uint8_t, Format::kScalingBytes>::load(
        row + Format::code_bytes(rows.width));
    const kernels::RowScaling from = Format::scaling(ending.items, 0);
    Values values;
    for (int i = 0; i < kColumns; ++i) {
      values.items[i] = from.real(Format::code(codes.items, i));
    }
    return values;
  }

  OPSMITH_ELEMENT void store(const Values& values, float* out, int64_t row,
                             int64_t column) const {
    const int64_t left = rows.width - column;
    values.store(out + row * rows.width + column, left < kColumns ? left : kColumns);
  }

  PackedRows rows;
  Divisor threads;  // of each row
};

template <int kBits>
struct LookUp {
  OPSMITH_ELEMENT void operator()(int64_t thread) const {
    const auto [position, group] = table.threads.divide(thread);
    const int64_t index = indices.data ? indices[position] : position;
    const int64_t column = group * kColumns;
    table.store(table.decode("qops::embedding", index, column), out, position, column);
  }

  Columns<kBits> table;
  Integers indices;
  float* out;
};

template <int kBits>
struct PoolBags {
  // Members are summed this many at a time, which keeps a long bag accurate.
  static constexpr int64_t kBlock = 64;

  OPSMITH_ELEMENT int64_t bound(int64_t bag) const {
    return bags.offsets.count == 0    ? bag * bags.size
           : bag < bags.offsets.count ? bags.offsets[bag]
                                      : bags.indices.count;
  }

  OPSMITH_ELEMENT void combine(Values& total, const Values& more, float weight) const {
    for (int i = 0; i < kColumns; ++i) {
      total.items[i] = bags.mode == BagMode::kMax
                           ? fmaxf(total.items[i], more.items[i])
                           : total.items[i] + more.items[i] * weight;
    }
  }

  OPSMITH_ELEMENT void operator()(int64_t thread) const {
    const char* const op = "qops::embedding_bag";
    const auto [bag, group] = table.threads.divide(thread);
    const int64_t first = bound(bag), end = bound(bag + 1), column = group * kColumns;
    require((bag == 0 ? first == 0 : first >= 0) && first <= end &&
                end <= bags.indices.count,
            op, "offsets must start at 0, not go backwards, and stay within indices");
    const float start = bags.mode == BagMode::kMax ? -INFINITY : 0;
    const Values nothing{start, start, start, start};
    Values total = nothing;
    int64_t kept = 0;
    for (int64_t next = first; next < end;) {
      Values block = nothing;
      for (const int64_t last = std::min(next + kBlock, end); next < last; ++next) {
        const int64_t index = bags.indices[next];
        if (index < 0 || index != bags.padding_index) {
          combine(block, table.decode(op, index, column),
                  bags.weights ? bags.weights[next] : 1);
          ++kept;
        }
      }
      combine(total, block, 1);
    }
    for (float& value : total.items) {
      value = kept == 0 ? 0 : bags.mode == BagMode::kMean ? value / kept : value;
    }
    table.store(total, out, bag, column);
  }

  Columns<kBits> table;
  Bags bags;
  float* out;
};

// A table is packed once, so a thread for each row is fast enough.
template <int kBits>
struct PackRows {
  OPSMITH_ELEMENT void operator()(int64_t row) const {
    const int64_t stride = Row<kBits>::bytes(width);
    failed[row] = !Row<kBits>::pack(values + row * width, width, packed + row * stride);
  }

  const float* values;
  int64_t width;
  uint8_t* packed;
  bool* failed;
};

struct CheckBits {
  OPSMITH_ELEMENT void operator()(int64_t /*thread*/) const {
    require(!kernels::has_other_bits(rows), "qops",
            "the table's rows were packed with another number of bits; pass the right "
            "bits, or else embedding_dim");
  }

  PackedRows rows;
};

// Launches `Kernel` on `count` rows of output.
template <template <int> class Kernel, class Choice>
void fill_rows(Queue queue, const PackedRows& rows, const Choice& choice, int64_t count,
               float* out) {
  const auto run = [&]<int kBits>(const Columns<kBits>& table) {
    launch(queue, count * table.threads.value(), Kernel<kBits>{table, choice, out});
  };
  rows.bits == 8 ? run(Columns<8>(rows)) : run(Columns<4>(rows));
}

}  // namespace

void pack_rows(Queue queue, const float* values, int64_t count, int64_t width, int bits,
               uint8_t* packed, bool* failed) {
  bits == 8 ? launch(queue, count, PackRows<8>{values, width, packed, failed})
            : launch(queue, count, PackRows<4>{values, width, packed, failed});
}

void check_bits(Queue queue, const PackedRows& rows) {
  launch(queue, 1, CheckBits{rows});
}

void look_up(Queue queue, const PackedRows& rows, Integers indices, int64_t count,
             float* out) {
  fill_rows<LookUp>(queue, rows, indices, count, out);
}

void pool_bags(Queue queue, const PackedRows& rows, const Bags& bags, float* out) {
  fill_rows<PoolBags>(queue, rows, bags, bags.count, out);
}

}  // namespace qops::cuda
