#include "qops/native/embedding.h"

#include "cuda/kernels/embedding.h"
#include "ops/embedding_arguments.h"
#include "opsmith/cuda/tensors.h"
#include "qops/native/embedding_bag.h"
#include "qops/native/embedding_bag_4bit_prepack.h"
#include "qops/native/embedding_bag_4bit_unpack.h"
#include "qops/native/embedding_bag_byte_prepack.h"
#include "qops/native/embedding_bag_byte_unpack.h"

namespace qops::native {
namespace {

using opsmith::cuda::queue_of;

at::Tensor dense_or_undefined(const std::optional<at::Tensor>& tensor) {
  return tensor ? tensor->contiguous() : at::Tensor();
}

cuda::Integers integers_of(const at::Tensor& dense) {
  if (!dense.defined()) {
    return {};
  }
  return {dense.const_data_ptr(), dense.numel(), dense.scalar_type() == at::kLong};
}

// It waits for the GPU, to name a bad row: a table is packed only once.
void prepack(const char* op, const at::Tensor& weight, int bits,
             const at::Tensor& out) {
  const at::Tensor values = weight.to(at::kFloat).contiguous();
  const int64_t count = out.numel() / out.size(-1);
  const at::Tensor failed = out.new_empty({count}, at::kBool);
  cuda::pack_rows(queue_of(out), values.const_data_ptr<float>(), count, values.size(-1),
                  bits, static_cast<uint8_t*>(out.mutable_data_ptr()),
                  failed.mutable_data_ptr<bool>());
  if (const at::Tensor rows = failed.nonzero(); rows.numel() > 0) {
    refuse_row(op, values, rows[0].item<int64_t>());
  }
}

// With `embedding_dim`, the rule has told the formats apart by the length of a row.
Table open_table(const at::Tensor& weight, int64_t bits,
                 std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  Table table(weight, bits, out);
  if (!embedding_dim) {
    cuda::check_bits(queue_of(out), table);
  }
  return table;
}

void unpack(const at::Tensor& weight, int bits, std::optional<int64_t> embedding_dim,
            const at::Tensor& out) {
  if (out.numel() == 0) {
    return;
  }
  const Table table = open_table(weight, bits, embedding_dim, out);
  cuda::look_up(queue_of(out), table, {}, table.count, out.mutable_data_ptr<float>());
}

}  // namespace

void embedding_bag_byte_prepack_cuda(const at::Tensor& weight, const at::Tensor& out) {
  prepack("qops::embedding_bag_byte_prepack", weight, 8, out);
}

void embedding_bag_4bit_prepack_cuda(const at::Tensor& weight, const at::Tensor& out) {
  prepack("qops::embedding_bag_4bit_prepack", weight, 4, out);
}

void embedding_bag_byte_unpack_cuda(const at::Tensor& weight,
                                    std::optional<int64_t> embedding_dim,
                                    const at::Tensor& out) {
  unpack(weight, 8, embedding_dim, out);
}

void embedding_bag_4bit_unpack_cuda(const at::Tensor& weight,
                                    std::optional<int64_t> embedding_dim,
                                    const at::Tensor& out) {
  unpack(weight, 4, embedding_dim, out);
}

void embedding_cuda(const at::Tensor& weight, const at::Tensor& indices, int64_t bits,
                    std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  const at::Tensor dense = indices.contiguous();
  cuda::look_up(queue_of(out), open_table(weight, bits, embedding_dim, out),
                integers_of(dense), dense.numel(), out.mutable_data_ptr<float>());
}

void embedding_bag_cuda(const at::Tensor& weight, const at::Tensor& indices,
                        const std::optional<at::Tensor>& offsets, std::string_view mode,
                        const std::optional<at::Tensor>& per_sample_weights,
                        bool /*include_last_offset*/,
                        std::optional<int64_t> padding_idx, int64_t bits,
                        std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  if (out.numel() == 0 && indices.numel() == 0) {  // however many bags there are
    return;
  }
  const Table table = open_table(weight, bits, embedding_dim, out);
  const at::Tensor members = indices.contiguous(), starts = dense_or_undefined(offsets);
  const at::Tensor weights = dense_or_undefined(per_sample_weights);
  const cuda::Bags bags{
      .count = out.size(0),
      .indices = integers_of(members),
      .offsets = integers_of(starts),
      .size = offsets ? 0 : indices.size(1),
      .weights = weights.defined() ? weights.const_data_ptr<float>() : nullptr,
      .padding_index = padding_index(padding_idx, table.count),
      .mode = bag_mode(mode)};
  cuda::pool_bags(queue_of(out), table, bags, out.mutable_data_ptr<float>());
}

}  // namespace qops::native
