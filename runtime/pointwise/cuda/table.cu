#include "opsmith/cuda/packs.h"
#include "opsmith/pointwise/cuda_job.h"

namespace opsmith::pointwise {
namespace {

struct LookUp {
  using Result = cuda::Pack<uint8_t, cuda::kLanes<uint8_t>>;

  OPSMITH_ELEMENT Result operator()(cuda::Share share, const Table& table) const {
    Result pack = cuda::read<uint8_t, Result::kSize>(in, share);
    for (uint8_t& code : pack.items) {
      code = table.entries[code];
    }
    return pack;
  }

  cuda::Input in;
};

}  // namespace

void look_up_on_cuda(const Table& table, const cuda::Input& in,
                     const cuda::Output& out) {
  cuda::fill(out, LookUp{in}, table);
}

}  // namespace opsmith::pointwise
