#include "kernels/rnn/gates.h"

#include "kernels/avx2/lanes.h"

namespace qops::kernels::avx2 {

constinit const GateTable kGates = Gates<Lanes>::table();

}  // namespace qops::kernels::avx2
