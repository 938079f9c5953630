#include "ops/network.h"
#include "qops/native/quantized_gru_cell.h"
#include "qops/native/quantized_lstm_cell.h"
#include "qops/native/quantized_rnn_relu_cell.h"
#include "qops/native/quantized_rnn_tanh_cell.h"

namespace qops::native {

using kernels::Cell;

void quantized_lstm_cell_cpu(const at::Tensor& input, at::TensorList hx,
                             const at::Tensor& w_ih, const at::Tensor& w_hh,
                             bool reduce_range, const at::Tensor& h,
                             const at::Tensor& c) {
  Network("qops::quantized_lstm_cell", Cell::kLstm, w_ih, w_hh, reduce_range)
      .run_step(input, hx, {h, c});
}

void quantized_gru_cell_cpu(const at::Tensor& input, const at::Tensor& hx,
                            const at::Tensor& w_ih, const at::Tensor& w_hh,
                            bool reduce_range, const at::Tensor& out) {
  Network("qops::quantized_gru_cell", Cell::kGru, w_ih, w_hh, reduce_range)
      .run_step(input, hx, out);
}

void quantized_rnn_tanh_cell_cpu(const at::Tensor& input, const at::Tensor& hx,
                                 const at::Tensor& w_ih, const at::Tensor& w_hh,
                                 bool reduce_range, const at::Tensor& out) {
  Network("qops::quantized_rnn_tanh_cell", Cell::kTanh, w_ih, w_hh, reduce_range)
      .run_step(input, hx, out);
}

void quantized_rnn_relu_cell_cpu(const at::Tensor& input, const at::Tensor& hx,
                                 const at::Tensor& w_ih, const at::Tensor& w_hh,
                                 bool reduce_range, const at::Tensor& out) {
  Network("qops::quantized_rnn_relu_cell", Cell::kRelu, w_ih, w_hh, reduce_range)
      .run_step(input, hx, out);
}

}  // namespace qops::native
