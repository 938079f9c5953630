#include "kernels/rnn/gates.h"

#include "kernels/avx512_vnni/lanes.h"

namespace qops::kernels::avx512_vnni {

constinit const GateTable kGates = Gates<Lanes>::table();

}  // namespace qops::kernels::avx512_vnni
