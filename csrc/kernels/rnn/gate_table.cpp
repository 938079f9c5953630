#include "kernels/rnn/gate_table.h"

#include "kernels/isa.h"

namespace qops::kernels {

GateKernel active_gate_kernel(Cell cell) {
  const GateTable& gates = OPSMITH_TABLE(active_isa(), kGates);
  switch (cell) {
    case Cell::kLstm:
      return gates.lstm;
    case Cell::kGru:
      return gates.gru;
    case Cell::kTanh:
      return gates.tanh;
    default:
      return gates.relu;
  }
}

}  // namespace qops::kernels
