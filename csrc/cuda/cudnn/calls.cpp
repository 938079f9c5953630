// Descriptors are a few words on the host, so each call makes its own: there is no
// cache to lock, bound or key.
#include "cuda/cudnn/calls.h"

#ifndef QOPS_WITH_CUDNN

namespace qops::cudnn {

size_t version() { return 0; }
bool max_pool(const PoolPlan&) { return false; }

}  // namespace qops::cudnn

#else

#include <ATen/cudnn/Handle.h>
#include <c10/util/Exception.h>

namespace qops::cudnn {
namespace {

// For int8 tensors, cuDNN takes its factors as floats.
constexpr float kZero = 0, kOne = 1;

struct NotSupported {};

void check(cudnnStatus_t status, const char* function) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
    throw NotSupported();
  }
  TORCH_CHECK(status == CUDNN_STATUS_SUCCESS, "qops: ", function, " failed with ",
              cudnnGetErrorString(status),
              ". With torch.backends.cudnn.enabled = False, qops uses its own kernels");
}

#define QOPS_CUDNN(function, ...) check(function(__VA_ARGS__), #function)

template <class Handle, auto create, auto destroy>
class Descriptor {
 public:
  Descriptor() { check(create(&handle_), "creating a cuDNN descriptor"); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { destroy(handle_); }

  operator Handle() const { return handle_; }

 private:
  Handle handle_ = nullptr;
};

using Windows = Descriptor<cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor,
                           cudnnDestroyPoolingDescriptor>;

struct Codes : Descriptor<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor,
                          cudnnDestroyTensorDescriptor> {
  explicit Codes(const Layout& layout) {
    const auto& [sizes, strides] = layout;
    QOPS_CUDNN(cudnnSetTensor4dDescriptorEx, *this, CUDNN_DATA_INT8, sizes[0], sizes[1],
               sizes[2], sizes[3], strides[0], strides[1], strides[2], strides[3]);
  }
};

}  // namespace

size_t version() { return cudnnGetVersion(); }

bool max_pool(const PoolPlan& plan) try {
  const Codes input(plan.input_layout), out(plan.out_layout);
  const Windows windows;
  QOPS_CUDNN(cudnnSetPooling2dDescriptor, windows, CUDNN_POOLING_MAX_DETERMINISTIC,
             CUDNN_NOT_PROPAGATE_NAN, plan.window[0], plan.window[1], plan.padding[0],
             plan.padding[1], plan.stride[0], plan.stride[1]);
  // torch keeps a handle for each thread and device, and gives it the current stream.
  QOPS_CUDNN(cudnnPoolingForward, at::native::getCudnnHandle(), windows, &kOne, input,
             plan.input, &kZero, out, plan.out);
  return true;
} catch (NotSupported) {
  return false;
}

}  // namespace qops::cudnn

#endif
