#include "kernels/gemm/stages.h"

#include "kernels/portable/lanes.h"

namespace qops::kernels::portable {

constinit const StageTable kStages = Stages<Lanes>::table();

}  // namespace qops::kernels::portable
