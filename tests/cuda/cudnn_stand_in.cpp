// Stands in for the cuDNN function that needs a GPU, and computes on the host what
// qops expects of it. The descriptors are real: cuDNN makes and checks them.
#include <cudnn.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>

namespace {

cudnnStatus_t answer = CUDNN_STATUS_SUCCESS;
int descriptors = 0;
float padding_value = -INFINITY, lowest_code = -128;

struct Tensor {
  Tensor(cudnnTensorDescriptor_t descriptor, const void* memory)
      : data(static_cast<int8_t*>(const_cast<void*>(memory))) {
    cudnnGetTensor4dDescriptor(descriptor, &type, &n, &c, &h, &w, strides, strides + 1,
                               strides + 2, strides + 3);
  }

  int8_t& at(int image, int channel, int row, int column) const {
    return data[image * strides[0] + channel * strides[1] + row * strides[2] +
                column * strides[3]];
  }

  template <class Value>
  void fill(const void* beta, const Value& value) const {
    for (int i = 0; i < n * c * h * w; ++i) {
      const int image = i / w / h / c, channel = i / w / h % c;
      const int row = i / w % h, column = i % w;
      int8_t& code = at(image, channel, row, column);
      const float real = value(image, channel, row, column) + factor(beta) * code;
      code = std::clamp(std::rint(real), lowest_code, 127.0f);
    }
  }

  static float factor(const void* given) { return *static_cast<const float*>(given); }

  int8_t* data;
  cudnnDataType_t type;
  int n, c, h, w, strides[4];
};

}  // namespace

namespace at::native {
cudnnHandle_t getCudnnHandle() { return nullptr; }
}  // namespace at::native

#define COUNT(function, Argument, change)                              \
  cudnnStatus_t function(Argument argument) {                          \
    descriptors += change;                                             \
    return decltype(&function)(dlsym(RTLD_NEXT, #function))(argument); \
  }

extern "C" {

// From now on each call gives `status`, and unless that is success, does nothing.
void answer_with(cudnnStatus_t status) { answer = status; }

// Plays a cuDNN that computes something else than qops expects.
void pool_with(int padding, int lowest) {
  padding_value = padding;
  lowest_code = lowest;
}

int live_descriptors() { return descriptors; }

COUNT(cudnnCreateTensorDescriptor, cudnnTensorDescriptor_t*, 1)
COUNT(cudnnCreatePoolingDescriptor, cudnnPoolingDescriptor_t*, 1)
COUNT(cudnnDestroyTensorDescriptor, cudnnTensorDescriptor_t, -1)
COUNT(cudnnDestroyPoolingDescriptor, cudnnPoolingDescriptor_t, -1)

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t, cudnnPoolingDescriptor_t pooling,
                                  const void* alpha, cudnnTensorDescriptor_t x_layout,
                                  const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t y_layout, void* y_data) {
  if (answer != CUDNN_STATUS_SUCCESS) {
    return answer;
  }
  const Tensor x(x_layout, x_data), y(y_layout, y_data);
  cudnnPoolingMode_t mode;
  cudnnNanPropagation_t nans;
  int height, width, top, left, down, across, n, c, h, w;
  cudnnGetPooling2dDescriptor(pooling, &mode, &nans, &height, &width, &top, &left,
                              &down, &across);
  cudnnGetPooling2dForwardOutputDim(pooling, x_layout, &n, &c, &h, &w);
  if (mode != CUDNN_POOLING_MAX_DETERMINISTIC || x.type != CUDNN_DATA_INT8 ||
      n != y.n || c != y.c || h != y.h || w != y.w) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  y.fill(beta, [&](int image, int channel, int row, int column) {
    float best = -INFINITY;
    for (int i = 0; i < height * width; ++i) {
      const int r = row * down - top + i / width,
                q = column * across - left + i % width;
      const bool is_inside = 0 <= r && r < x.h && 0 <= q && q < x.w;
      best = std::max(best, is_inside ? x.at(image, channel, r, q) : padding_value);
    }
    return Tensor::factor(alpha) * best;
  });
  return CUDNN_STATUS_SUCCESS;
}
}
