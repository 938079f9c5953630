#include "kernels/rnn/gate_table.h"

#include "kernels/isa.h"

namespace qops::kernels {
namespace {

const GateTable& active_gates() {
  switch (active_isa()) {
#ifdef QOPS_X86
    case Isa::kAvx2:
      return avx2::kGates;
#endif
    default:
      return portable::kGates;
  }
}

}  // namespace

GateKernel active_gate_kernel(Cell cell) {
  const GateTable& gates = active_gates();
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
