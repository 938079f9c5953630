#include "opsmith/formula/rectangle.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "opsmith/formula/exact.h"

namespace opsmith::formula {
namespace {

// How many elements of an operand are converted at a time.
constexpr int64_t kStaged = 2 * kLongestRun;

// A little longer than needed, so that no two share their sets of the cache.
template <class T>
struct Staged {
  alignas(64) T items[kStaged + kPack];
};

// A piece of a rectangle.
struct Piece {
  int64_t row, rows, column, length;
};

// Calls `visit(address, bytes between items, count)` for the piece, in its order.
template <class Visit>
void for_each_stretch(const Step& step, const Operand& operand, const Piece& piece,
                      const Visit& visit) {
  const int64_t size = size_of(operand.dtype), inner = step.sizes.back();
  const int64_t* const strides = operand.view->strides.data() + step.sizes.size();
  for (int64_t row = piece.row; row < piece.row + piece.rows; ++row) {
    char* const start = operand.data + row * operand.row_bytes;
    if (step.run_dimensions == 1) {
      visit(start + piece.column * strides[-1] * size, strides[-1] * size,
            piece.length);
      continue;
    }
    for (int64_t at = piece.column, end = at + piece.length; at < end;) {
      int64_t offset = 0;
      for (int64_t back = 1, rest = at; rest > 0; ++back) {
        offset += rest % step.sizes.end()[-back] * strides[-back];
        rest /= step.sizes.end()[-back];
      }
      const int64_t count = std::min(end - at, inner - at % inner);
      visit(start + offset * size, strides[-1] * size, count);
      at += count;
    }
  }
}

template <size_t size>
void copy_items(char* to, int64_t to_step, const char* from, int64_t from_step,
                int64_t count) {
  if (to_step == size && from_step == size && count > 8) {
    std::memcpy(to, from, count * size);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step, from + i * from_step, size);
  }
}

auto copier_of(int64_t size) {
  return size == 1 ? copy_items<1> : size == 2 ? copy_items<2> : copy_items<4>;
}

template <class T>
constexpr bool kIsVector = std::is_same_v<T, float>;

bool is_contiguous(const Step& step, const View& view) {
  return step.run_dimensions == 1 && view.strides.back() == 1;
}

// The piece's values, one after another. Floats are followed by zeros to a whole pack.
template <class T>
void gather(const Rectangle& r, const Operand& from, const Piece& piece, T* values) {
  const int64_t count = piece.rows * piece.length, size = size_of(from.dtype);
  if (!kIsVector<T> || !fits_float32(from.dtype)) {
    std::fill(values + count, values + whole_packs(count), 0);
    return for_each_stretch(r.step, from, piece, [&](char* at, int64_t gap, int64_t n) {
      for (int64_t i = 0; i < n; ++i) {
        *values++ = read_item<T>(at + i * gap, from.dtype, from.affine);
      }
    });
  }
  if constexpr (kIsVector<T>) {
    const bool converts = from.dtype != DType::kFloat32;
    if (converts && is_contiguous(r.step, *from.view) && piece.length % kPack == 0) {
      return for_each_stretch(r.step, from, piece, [&](char* at, int64_t, int64_t n) {
        r.table.read(at, from.dtype, from.affine, n, std::exchange(values, values + n));
      });
    }
    Staged<uint16_t> items;
    char* next = converts ? reinterpret_cast<char*>(items.items)
                          : reinterpret_cast<char*>(values);
    for_each_stretch(r.step, from, piece, [&](char* at, int64_t gap, int64_t n) {
      copier_of(size)(std::exchange(next, next + n * size), size, at, gap, n);
    });
    std::memset(next, 0, (whole_packs(count) - count) * size);
    if (converts) {
      r.table.read(items.items, from.dtype, from.affine, whole_packs(count), values);
    }
  }
}

template <class T>
void scatter(const Rectangle& r, const Piece& piece, const T* values) {
  const Operand& to = r.out;
  const int64_t count = piece.rows * piece.length, size = size_of(to.dtype);
  if (!kIsVector<T> || !fits_float32(to.dtype)) {
    return for_each_stretch(r.step, to, piece, [&](char* at, int64_t gap, int64_t n) {
      for (int64_t i = 0; i < n; ++i) {
        write_item(*values++, at + i * gap, to.dtype, to.affine);
      }
    });
  }
  if constexpr (kIsVector<T>) {
    const bool converts = to.dtype != DType::kFloat32;
    if (converts && is_contiguous(r.step, *to.view) && piece.length % kPack == 0) {
      return for_each_stretch(r.step, to, piece, [&](char* at, int64_t, int64_t n) {
        r.table.write(std::exchange(values, values + n), n, to.dtype, to.affine, at);
      });
    }
    Staged<uint16_t> items;
    const char* next = reinterpret_cast<const char*>(values);
    if (converts) {
      r.table.write(values, whole_packs(count), to.dtype, to.affine, items.items);
      next = reinterpret_cast<const char*>(items.items);
    }
    for_each_stretch(r.step, to, piece, [&](char* at, int64_t gap, int64_t n) {
      copier_of(size)(at, gap, std::exchange(next, next + n * size), size, n);
    });
  }
}

// By halves, so that a long sum stays accurate.
template <class Total, class T>
Total total_of(Op reduction, const T* values, int64_t count) {
  if (count > kPack) {
    return evaluate(reduction, total_of<Total>(reduction, values, count / 2),
                    total_of<Total>(reduction, values + count / 2, count - count / 2));
  }
  Total total = values[0];
  for (int64_t i = 1; i < count; ++i) {
    total = reduction == Op::sum
                ? evaluate(Op::sum, total, Total(values[i]))
                : evaluate_either<Total>(reduction, total, values[i], 0);
  }
  return total;
}

template <class T>
void deliver(const Rectangle& r, const Piece& piece, const T* values) {
  using Total = std::conditional_t<kIsVector<T>, double, T>;
  if (!r.step.reduction) {
    return scatter(r, piece, values);
  }
  const Op reduction = *r.step.reduction;
  for (int64_t row = 0; row < piece.rows; ++row, values += piece.length) {
    auto* totals =
        reinterpret_cast<Total*>(r.out.data + (piece.row + row) * r.out.row_bytes);
    if (!r.step.is_vertical) {
      *totals = evaluate(reduction, *totals,
                         total_of<Total>(reduction, values, piece.length));
    } else if constexpr (totals += piece.column; kIsVector<T>) {
      r.table.accumulate(reduction, values, piece.length, totals);
    } else {
      for (int64_t i = 0; i < piece.length; ++i) {
        totals[i] = evaluate(reduction, totals[i], values[i]);
      }
    }
  }
}

// Calls `visit(piece)` on pieces that fit a staging buffer.
template <class Visit>
void for_each_piece(int64_t rows, int64_t column, int64_t length, const Visit& visit) {
  const int64_t together = length < kStaged ? kStaged / length : 1;
  for (int64_t row = 0; row < rows; row += together) {
    for (int64_t done = 0; done < length; done += kStaged) {
      visit(Piece{row, std::min(together, rows - row), column + done,
                  std::min(kStaged, length - done)});
    }
  }
}

Rows staged_rows(float* values, int64_t row_items, Access access = Access::kFloat32) {
  return {reinterpret_cast<char*>(values), row_items * int64_t{sizeof(float)}, access};
}

Rows rows_of(const Operand& operand, const Piece& piece, Access access) {
  const bool is_one = access == Access::kOnePerRow || access == Access::kTotal;
  const int64_t skipped = is_one ? 0 : piece.column * size_of(operand.dtype);
  return {operand.data + piece.row * operand.row_bytes + skipped, operand.row_bytes,
          access};
}

// Columns that are whole packs. Only operands that the loop cannot reach are staged.
void run_packs(const Rectangle& r, int64_t column, int64_t length, int repeated = 0) {
  const size_t count = r.step.inputs.size();
  std::optional<Access> accesses[kMostOperands];
  const std::optional<Access> out =
      r.out.affine ? std::nullopt : direct_output(r.step, r.out.dtype, r.loop);
  bool is_direct = out.has_value();
  for (size_t t = 0; t < count; ++t) {
    accesses[t] = direct_input(r.step, *r.inputs[t].view, r.inputs[t].dtype);
    is_direct &= accesses[t].has_value();
  }
  Staged<float> staged[kMostOperands], results;
  const auto run_piece = [&](const Piece& piece) {
    Block block = block_of(r.step, piece.rows, piece.length, r.lookahead);
    block.repeated = repeated;
    for (size_t t = 0; t < count; ++t) {
      const Operand& input = r.inputs[t];
      if (accesses[t]) {
        block.inputs[t] = rows_of(input, piece, *accesses[t]);
        continue;
      }
      // What is broadcast is converted once.
      const bool is_one = r.step.run_dimensions == 1 && input.view->strides.back() == 0;
      Piece distinct = piece;
      distinct.length = is_one ? 1 : piece.length;
      distinct.rows = input.row_bytes == 0 ? 1 : piece.rows;
      gather(r, input, distinct, staged[t].items);
      block.inputs[t] =
          staged_rows(staged[t].items, input.row_bytes ? distinct.length : 0,
                      is_one ? Access::kOnePerRow : Access::kFloat32);
    }
    block.out =
        out ? rows_of(r.out, piece, *out) : staged_rows(results.items, piece.length);
    r.loop.run(block);
    if (!out) {
      deliver(r, piece, results.items);
    }
  };
  is_direct ? run_piece({0, r.rows, column, length})
            : for_each_piece(r.rows, column, length, run_piece);
}

template <class T>
void evaluate_all(const Step& step, Staged<T>* operands, int64_t count, T* results) {
  const size_t last = step.inputs.size() - 1;
  const T *a = operands[0].items, *b = operands[last > 0].items,
          *c = operands[last].items;
  if constexpr (std::is_integral_v<T>) {
    if ((step.op == Op::floor_divide || step.op == Op::remainder) &&
        std::find(b, b + count, 0) != b + count) {
      throw std::domain_error("an integer is divided by zero");
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    results[i] = evaluate(step.op, a[i], b[i], c[i]);
    if constexpr (std::is_integral_v<T>) {
      results[i] = wrapped(results[i], step.wraps_to);
    }
  }
}

// Stages every operand, so that short rows share their packs.
template <class T>
void run_densely(const Rectangle& r, int64_t column, int64_t length) {
  Staged<T> staged[kIsVector<T> ? kMostOperands : 3], results;
  for_each_piece(r.rows, column, length, [&](const Piece& piece) {
    const int64_t count = piece.rows * piece.length;
    for (size_t t = 0; t < r.step.inputs.size(); ++t) {
      gather(r, r.inputs[t], piece, staged[t].items);
    }
    if constexpr (kIsVector<T>) {
      Block block = block_of(r.step, 1, whole_packs(count), r.lookahead);
      for (size_t t = 0; t < r.step.inputs.size(); ++t) {
        block.inputs[t] = staged_rows(staged[t].items, 0);
      }
      block.out = staged_rows(results.items, 0);
      r.loop.run(block);
    } else {
      evaluate_all(r.step, staged, count, results.items);
    }
    deliver(r, piece, results.items);
  });
}

// Whether the last pack of a row can overlap the one before it.
bool may_repeat(const Step& step) {
  return step.reduction
             ? !step.is_vertical
             : !std::ranges::count(step.inputs, step.out.buffer, &View::buffer);
}

}  // namespace

std::optional<Access> direct_input(const Step& step, const View& view, DType dtype) {
  const int64_t stride = step.run_dimensions == 1 ? view.strides.back() : -1;
  if (dtype == DType::kFloat32 && (stride == 1 || stride == 0)) {
    return stride == 1 ? Access::kFloat32 : Access::kOnePerRow;
  }
  const bool is_bfloat16 = dtype == DType::kBFloat16 && stride == 1;
  return is_bfloat16 ? std::optional(Access::kBFloat16) : std::nullopt;
}

std::optional<Access> direct_output(const Step& step, DType dtype, Loop loop) {
  const auto only_if = [](bool holds, Access access) {
    return holds ? std::optional(access) : std::nullopt;
  };
  if (step.reduction) {
    return only_if(!step.is_vertical, Access::kTotal);
  }
  if (!is_contiguous(step, step.out)) {
    return std::nullopt;
  }
  switch (dtype) {
    case DType::kBFloat16:
      return only_if(loop.sink == Sink::kFloats, Access::kBFloat16);
    case DType::kInt8:
      return only_if(loop.sink == Sink::kCodes, Access::kInt8);
    case DType::kFloat8E4M3:
      return only_if(loop.sink == Sink::kCodes && !loop.rounds, Access::kFloat8E4M3);
    default:
      return only_if(dtype == DType::kFloat32, Access::kFloat32);
  }
}

void run(const Rectangle& r) {
  if (r.step.domain != Domain::kFloat32) {
    return r.step.domain == Domain::kInt64 ? run_densely<int64_t>(r, r.column, r.length)
                                           : run_densely<double>(r, r.column, r.length);
  }
  const int64_t packed =
      r.step.may_overrun ? whole_packs(r.length) : r.length / kPack * kPack;
  if (packed > 0) {
    run_packs(r, r.column, packed);
  }
  if (packed > 0 && packed < r.length && may_repeat(r.step)) {
    run_packs(r, r.column + r.length - kPack, kPack, packed + kPack - r.length);
  } else if (packed < r.length) {
    run_densely<float>(r, r.column + packed, r.length - packed);
  }
}

}  // namespace opsmith::formula
