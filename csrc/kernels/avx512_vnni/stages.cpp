#include "kernels/gemm/stages.h"

#include "kernels/avx512_vnni/lanes.h"

namespace qops::kernels::avx512_vnni {

constinit const StageTable kStages = Stages<Lanes>::table();

}  // namespace qops::kernels::avx512_vnni
