// Chooses between a table, float32 and float64 exactly as the CPU kernel does.
#include "opsmith/cuda/tensors.h"
#include "opsmith/pointwise/cuda_job.h"
#include "opsmith/pointwise/kernel.h"

namespace opsmith::pointwise {

void run_on_cuda(const Job& job, void (*evaluate)(const CudaJob&)) {
  const Operand& out = job.out;
  const cuda::CodeType type = cuda::code_type(out.codes);
  const cuda::Output output = cuda::output_of(out.codes);
  SmallVector<CudaInput, 2> given;
  for (const Operand& input : job.inputs) {
    given.push_back(
        {cuda::input_of(input.codes, out.codes), input.scale, input.zero_point});
  }
  const bool has_bytes = type != cuda::CodeType::kInt32;
  if (has_bytes && given.size() == 1) {
    return look_up_on_cuda(table_for(job), given[0].codes, output);
  }
  evaluate({type,
            {given.data(), given.size()},
            job.scalars.data(),
            output,
            out.scale,
            out.zero_point,
            has_bytes && is_single_enough(job)});
}

}  // namespace opsmith::pointwise
