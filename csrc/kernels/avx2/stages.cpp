#include "kernels/gemm/stages.h"

#include "kernels/avx2/lanes.h"

namespace qops::kernels::avx2 {

constinit const StageTable kStages = Stages<Lanes>::table();

}  // namespace qops::kernels::avx2
