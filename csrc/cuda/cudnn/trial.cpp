#include "cuda/cudnn/trial.h"

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <cuda_runtime_api.h>

#include <map>
#include <mutex>

#include "cuda/cudnn/calls.h"
#include "opsmith/cuda/tensors.h"

namespace qops::cudnn {
namespace {

// Each channel is filled with one code, which must come back, although every window
// reaches into the padding.
bool pools_exactly(bool is_channels_last, const at::Tensor& like) {
  constexpr int64_t kCodes = 256, kSide = 2;
  const at::Tensor codes =
      at::arange(-128, 128, like.options().dtype(at::kInt)).to(at::kChar);
  const at::Tensor input = is_channels_last ? codes.repeat(kSide * kSide)
                                            : codes.repeat_interleave(kSide * kSide);
  const at::Tensor out = input.bitwise_not();
  const kernels::PoolAxis axis{
      .kernel = 3, .stride = 1, .padding = 1, .dilation = 1, .outputs = kSide};
  const int64_t depth = is_channels_last ? kCodes : 1;
  const auto plan =
      plan_max_pool(opsmith::cuda::CodeType::kInt8, input.const_data_ptr(),
                    {{kCodes / depth, kSide, kSide, depth}, axis, axis},
                    opsmith::cuda::output_of(out), version());
  return plan && max_pool(*plan) && out.equal(input);
}

bool is_capturing(opsmith::cuda::Queue queue) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return !queue.is_host &&
         (cudaStreamIsCapturing(queue.stream, &status) != cudaSuccess ||
          status != cudaStreamCaptureStatusNone);
}

}  // namespace

bool is_trusted(const PoolPlan& plan, const at::Tensor& out) {
  static std::mutex mutex;
  static std::map<std::pair<int, bool>, bool> verdicts;
  if (!at::globalContext().userEnabledCuDNN()) {
    return false;
  }
  const bool is_channels_last = plan.input_layout.strides[3] > 1;
  const std::pair<int, bool> key{out.device().index(), is_channels_last};
  {
    const std::lock_guard lock(mutex);
    if (const auto found = verdicts.find(key); found != verdicts.end()) {
      return found->second;
    }
  }
  if (is_capturing(opsmith::cuda::queue_of(out))) {
    return false;
  }
  // Unlocked, since torch's operators may need Python's lock.
  const bool verdict = pools_exactly(is_channels_last, out);
  const std::lock_guard lock(mutex);
  return verdicts[key] = verdict;
}

}  // namespace qops::cudnn
