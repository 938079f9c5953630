// What each instruction set provides for one step of one sequence: all of a cell's
// arithmetic after its two matrix products.
#pragma once

#include <cstdint>

#include "opsmith/instruction_sets.h"

namespace qops::kernels {

enum class Cell { kLstm, kGru, kTanh, kRelu };

constexpr int64_t gate_count(Cell cell) {
  return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
}

// `size` neighbouring units of a cell. The two products include their biases, and have
// their gates `gate_stride` apart: in the order i, f, g, o for an LSTM and r, z, n for
// a GRU.
struct GateRow {
  const float* from_input;
  const float* from_hidden;
  const float* previous;  // the hidden state, which only a GRU reads
  float* cell;            // an LSTM updates it
  float* hidden;          // written
  int64_t size;
  int64_t gate_stride;
};

using GateKernel = void (*)(const GateRow& row);

struct GateTable {
  GateKernel lstm;
  GateKernel gru;
  GateKernel tanh;
  GateKernel relu;
};

OPSMITH_DECLARE_TABLES(GateTable, kGates)

GateKernel active_gate_kernel(Cell cell);

}  // namespace qops::kernels
