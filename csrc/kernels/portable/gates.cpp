#include "kernels/rnn/gates.h"

#include "kernels/portable/lanes.h"

namespace qops::kernels::portable {

constinit const GateTable kGates = Gates<Lanes>::table();

}  // namespace qops::kernels::portable
