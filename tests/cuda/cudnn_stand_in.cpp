// Stands in for the two cuDNN functions that need a GPU, and computes on the host what
// qops expects of them. The descriptors are real: cuDNN makes and checks them.
#include <cudnn.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>

namespace {

int calls_before_answer = 0;
int answer = CUDNN_STATUS_SUCCESS;
int descriptors = 0;

cudnnStatus_t next_answer() {
  return calls_before_answer-- > 0 ? CUDNN_STATUS_SUCCESS : cudnnStatus_t(answer);
}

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
      code = std::clamp(std::rint(real), -128.0f, 127.0f);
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

// After `successes` more calls, each gives `status` and does nothing.
void answer_with(int successes, int status) {
  calls_before_answer = successes;
  answer = status;
}

int live_descriptors() { return descriptors; }

COUNT(cudnnCreateTensorDescriptor, cudnnTensorDescriptor_t*, 1)
COUNT(cudnnCreateOpTensorDescriptor, cudnnOpTensorDescriptor_t*, 1)
COUNT(cudnnCreatePoolingDescriptor, cudnnPoolingDescriptor_t*, 1)
COUNT(cudnnDestroyTensorDescriptor, cudnnTensorDescriptor_t, -1)
COUNT(cudnnDestroyOpTensorDescriptor, cudnnOpTensorDescriptor_t, -1)
COUNT(cudnnDestroyPoolingDescriptor, cudnnPoolingDescriptor_t, -1)

cudnnStatus_t cudnnOpTensor(cudnnHandle_t, cudnnOpTensorDescriptor_t operation,
                            const void* alpha1, cudnnTensorDescriptor_t a_layout,
                            const void* a_data, const void* alpha2,
                            cudnnTensorDescriptor_t b_layout, const void* b_data,
                            const void* beta, cudnnTensorDescriptor_t c_layout,
                            void* c_data) {
  if (const cudnnStatus_t status = next_answer()) {
    return status;
  }
  const Tensor a(a_layout, a_data), b(b_layout, b_data), c(c_layout, c_data);
  cudnnOpTensorOp_t kind;
  cudnnDataType_t arithmetic;
  cudnnNanPropagation_t nans;
  cudnnGetOpTensorDescriptor(operation, &kind, &arithmetic, &nans);
  if (arithmetic != CUDNN_DATA_FLOAT || c.type != CUDNN_DATA_INT8 ||
      (kind != CUDNN_OP_TENSOR_ADD && kind != CUDNN_OP_TENSOR_MAX) ||
      (b_data == c_data && a_data != c_data)) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  c.fill(beta, [&](auto... position) {
    const float x = Tensor::factor(alpha1) * a.at(position...);
    const float y = Tensor::factor(alpha2) * b.at(position...);
    return kind == CUDNN_OP_TENSOR_ADD ? x + y : std::max(x, y);
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t, cudnnPoolingDescriptor_t pooling,
                                  const void* alpha, cudnnTensorDescriptor_t x_layout,
                                  const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t y_layout, void* y_data) {
  if (const cudnnStatus_t status = next_answer()) {
    return status;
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
      if (0 <= r && r < x.h && 0 <= q && q < x.w) {
        best = std::max<float>(best, x.at(image, channel, r, q));
      }
    }
    return Tensor::factor(alpha) * best;
  });
  return CUDNN_STATUS_SUCCESS;
}
}
