// Whole recurrent layers. The shape rules have refused any dropout that would act.
#include "ops/network.h"
#include "qops/native/quantized_gru.h"
#include "qops/native/quantized_lstm.h"
#include "qops/native/quantized_rnn_relu.h"
#include "qops/native/quantized_rnn_tanh.h"

namespace qops::native {

using kernels::Cell;

void quantized_lstm_cpu(const at::Tensor& input, at::TensorList hx,
                        at::TensorList params, bool has_biases, int64_t num_layers,
                        double /*dropout*/, bool /*train*/, bool bidirectional,
                        bool batch_first, bool reduce_range, const at::Tensor& output,
                        const at::Tensor& h_n, const at::Tensor& c_n) {
  Network("qops::quantized_lstm", Cell::kLstm, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_padded(input, batch_first, hx, output, {h_n, c_n});
}

void quantized_lstm_data_cpu(const at::Tensor& data, const at::Tensor& batch_sizes,
                             at::TensorList hx, at::TensorList params, bool has_biases,
                             int64_t num_layers, double /*dropout*/, bool /*train*/,
                             bool bidirectional, bool reduce_range,
                             const at::Tensor& output, const at::Tensor& h_n,
                             const at::Tensor& c_n) {
  Network("qops::quantized_lstm", Cell::kLstm, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_packed(data, batch_sizes, hx, output, {h_n, c_n});
}

void quantized_gru_cpu(const at::Tensor& input, const at::Tensor& hx,
                       at::TensorList params, bool has_biases, int64_t num_layers,
                       double /*dropout*/, bool /*train*/, bool bidirectional,
                       bool batch_first, bool reduce_range, const at::Tensor& output,
                       const at::Tensor& h_n) {
  Network("qops::quantized_gru", Cell::kGru, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_padded(input, batch_first, hx, output, h_n);
}

void quantized_gru_data_cpu(const at::Tensor& data, const at::Tensor& batch_sizes,
                            const at::Tensor& hx, at::TensorList params,
                            bool has_biases, int64_t num_layers, double /*dropout*/,
                            bool /*train*/, bool bidirectional, bool reduce_range,
                            const at::Tensor& output, const at::Tensor& h_n) {
  Network("qops::quantized_gru", Cell::kGru, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_packed(data, batch_sizes, hx, output, h_n);
}

void quantized_rnn_tanh_cpu(const at::Tensor& input, const at::Tensor& hx,
                            at::TensorList params, bool has_biases, int64_t num_layers,
                            double /*dropout*/, bool /*train*/, bool bidirectional,
                            bool batch_first, bool reduce_range,
                            const at::Tensor& output, const at::Tensor& h_n) {
  Network("qops::quantized_rnn_tanh", Cell::kTanh, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_padded(input, batch_first, hx, output, h_n);
}

void quantized_rnn_tanh_data_cpu(const at::Tensor& data, const at::Tensor& batch_sizes,
                                 const at::Tensor& hx, at::TensorList params,
                                 bool has_biases, int64_t num_layers,
                                 double /*dropout*/, bool /*train*/, bool bidirectional,
                                 bool reduce_range, const at::Tensor& output,
                                 const at::Tensor& h_n) {
  Network("qops::quantized_rnn_tanh", Cell::kTanh, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_packed(data, batch_sizes, hx, output, h_n);
}

void quantized_rnn_relu_cpu(const at::Tensor& input, const at::Tensor& hx,
                            at::TensorList params, bool has_biases, int64_t num_layers,
                            double /*dropout*/, bool /*train*/, bool bidirectional,
                            bool batch_first, bool reduce_range,
                            const at::Tensor& output, const at::Tensor& h_n) {
  Network("qops::quantized_rnn_relu", Cell::kRelu, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_padded(input, batch_first, hx, output, h_n);
}

void quantized_rnn_relu_data_cpu(const at::Tensor& data, const at::Tensor& batch_sizes,
                                 const at::Tensor& hx, at::TensorList params,
                                 bool has_biases, int64_t num_layers,
                                 double /*dropout*/, bool /*train*/, bool bidirectional,
                                 bool reduce_range, const at::Tensor& output,
                                 const at::Tensor& h_n) {
  Network("qops::quantized_rnn_relu", Cell::kRelu, params, has_biases, num_layers,
          bidirectional, reduce_range)
      .run_packed(data, batch_sizes, hx, output, h_n);
}

}  // namespace qops::native
