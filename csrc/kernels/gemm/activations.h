// One block of activations at a time, quantized and laid out for an int8 microkernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/affine.h"
#include "kernels/gemm/blocking.h"
#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels {

class ActivationBlock {
 public:
  // Allocates for blocks of up to `most_rows`; capacity() may be less.
  ActivationBlock(const PackedWeight& weight, int64_t most_rows, bool is_seven_bit);

  int64_t capacity() const { return capacity_; }

  // Gives each row its own scale and zero point. A row that is not finite gets a
  // scale of NaN.
  void quantize(const float* values, int64_t count);

  // Takes codes as they are, after an exclusive or with `flip`.
  void copy(const uint8_t* codes, int64_t count, Affine from, uint8_t flip);

  const Int8Microkernel& kernel() const { return *kernel_; }
  const RowBlock& rows() const { return rows_; }
  const RowCoding* codings() const { return codings_.get(); }

 private:
  uint8_t* row_codes(int64_t row) { return codes_.get() + row * padded_depth_; }
  void finish(int64_t count, bool is_seven_bit);

  const GemmTables& tables_;
  int64_t depth_;
  int64_t padded_depth_;
  bool needs_sums_;
  bool is_seven_bit_;
  int64_t capacity_;
  std::unique_ptr<RowCoding[]> codings_;
  std::unique_ptr<uint8_t[]> codes_;
  std::unique_ptr<std::byte[]> arranged_;
  const Int8Microkernel* kernel_ = nullptr;
  RowBlock rows_{};
};

}  // namespace qops::kernels
