// Runs a step on some rows of its operands, whatever their dtypes and strides.
#pragma once

#include "opsmith/formula/plan.h"

namespace opsmith::formula {

struct Operand {
  // Of the first element of the first row.
  char* data;
  int64_t row_bytes;
  DType dtype;
  const Affine* affine;
  const View* view;
};

// `length` elements from `column` on, of each of `rows` runs of the step.
struct Rectangle {
  Rectangle(const Step& step, const Table& table, Loop loop, Lookahead& lookahead)
      : step(step), table(table), loop(loop), lookahead(lookahead) {}

  const Step& step;
  const Table& table;
  Loop loop;
  Lookahead& lookahead;
  int64_t rows;
  int64_t column;
  int64_t length;
  // The totals, if the step is a reduction.
  Operand out;
  Operand inputs[kMostOperands];
};

void run(const Rectangle& rectangle);

inline int64_t whole_packs(int64_t count) {
  return (count + kPack - 1) / kPack * kPack;
}

// All but its operands.
inline Block block_of(const Step& step, int64_t rows, int64_t length,
                      Lookahead& lookahead) {
  Block block;
  block.rows = rows;
  block.length = length;
  block.repeated = 0;
  block.numbers = step.numbers.data();
  block.casts = step.casts.data();
  block.lookahead = &lookahead;
  return block;
}

// How a loop reaches an operand where it is, if it can.
std::optional<Access> direct_input(const Step& step, const View& view, DType dtype);
std::optional<Access> direct_output(const Step& step, DType dtype, Loop loop);

}  // namespace opsmith::formula
