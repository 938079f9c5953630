// Where each step of each sequence lies among the rows of a matrix. Padded input,
// in either order, and packed sequences differ only in this.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace qops::kernels {

struct Schedule {
  struct Step {
    int64_t first_row;
    int64_t sequences;  // those that have not ended: always the first ones
  };

  static Schedule padded(int64_t length, int64_t batch, bool batch_first);

  // `batch_sizes` never grows.
  static Schedule packed(std::span<const int64_t> batch_sizes);

  int64_t row(const Step& step, int64_t sequence) const {
    return step.first_row + sequence * sequence_stride;
  }

  int64_t batch;
  int64_t rows;
  int64_t sequence_stride;
  std::vector<Step> steps;
};

}  // namespace qops::kernels
