#include "qops/native/embedding.h"

#include "kernels/embedding/embedding.h"
#include "kernels/embedding/formats.h"
#include "ops/embedding_arguments.h"
#include "ops/threads.h"
#include "qops/native/embedding_bag.h"
#include "qops/native/embedding_bag_4bit_prepack.h"
#include "qops/native/embedding_bag_4bit_unpack.h"
#include "qops/native/embedding_bag_byte_prepack.h"
#include "qops/native/embedding_bag_byte_unpack.h"
#include "qops/ops/embedding_bag.h"

namespace qops::native {
namespace {

// Calls `function` with the indices as a span of their own type.
template <class Function>
bool with_indices(const at::Tensor& indices, const Function& function) {
  const at::Tensor dense = indices.contiguous();
  const auto count = static_cast<size_t>(dense.numel());
  return dense.scalar_type() == at::kInt
             ? function(std::span(dense.const_data_ptr<int32_t>(), count))
             : function(std::span(dense.const_data_ptr<int64_t>(), count));
}

void prepack(const char* op, const at::Tensor& weight, int bits,
             const at::Tensor& out) {
  const at::Tensor values = weight.to(at::kFloat).contiguous();
  const std::optional<int64_t> failed = kernels::pack_rows(
      values.const_data_ptr<float>(), out.numel() / out.size(-1), values.size(-1), bits,
      static_cast<uint8_t*>(out.mutable_data_ptr()), torch_threads());
  if (failed) {
    refuse_row(op, values, *failed);
  }
}

// With `embedding_dim`, the rule has told the formats apart by the length of a row.
Table open_table(const char* op, const at::Tensor& weight, int64_t bits,
                 std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  Table table(weight, bits, out);
  const int other = bits == 8 ? 4 : 8;
  TORCH_CHECK(embedding_dim || !kernels::has_other_bits(table), op,
              ": weight is read as ", bits, " bits, but its rows were packed with ",
              other, ". Read it with bits=", other, ", or if it does have ", bits,
              ", pass embedding_dim=", table.width);
  return table;
}

void unpack(const char* op, const at::Tensor& weight, int bits,
            std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  kernels::unpack_rows(open_table(op, weight, bits, embedding_dim, out),
                       out.mutable_data_ptr<float>(), torch_threads());
}

}  // namespace

void embedding_bag_byte_prepack_cpu(const at::Tensor& weight, const at::Tensor& out) {
  prepack("qops::embedding_bag_byte_prepack", weight, 8, out);
}

void embedding_bag_4bit_prepack_cpu(const at::Tensor& weight, const at::Tensor& out) {
  prepack("qops::embedding_bag_4bit_prepack", weight, 4, out);
}

void embedding_bag_byte_unpack_cpu(const at::Tensor& weight,
                                   std::optional<int64_t> embedding_dim,
                                   const at::Tensor& out) {
  unpack("qops::embedding_bag_byte_unpack", weight, 8, embedding_dim, out);
}

void embedding_bag_4bit_unpack_cpu(const at::Tensor& weight,
                                   std::optional<int64_t> embedding_dim,
                                   const at::Tensor& out) {
  unpack("qops::embedding_bag_4bit_unpack", weight, 4, embedding_dim, out);
}

void embedding_cpu(const at::Tensor& weight, const at::Tensor& indices, int64_t bits,
                   std::optional<int64_t> embedding_dim, const at::Tensor& out) {
  const Table table = open_table("qops::embedding", weight, bits, embedding_dim, out);
  const bool is_valid = with_indices(indices, [&](auto list) {
    return kernels::look_up(table, list, out.mutable_data_ptr<float>(),
                            torch_threads());
  });
  if (!is_valid) {
    refuse_indices("qops::embedding", indices, table.count);
  }
}

void embedding_bag_cpu(const at::Tensor& weight, const at::Tensor& indices,
                       const std::optional<at::Tensor>& offsets, std::string_view mode,
                       const std::optional<at::Tensor>& per_sample_weights,
                       bool include_last_offset, std::optional<int64_t> padding_idx,
                       int64_t bits, std::optional<int64_t> embedding_dim,
                       const at::Tensor& out) {
  if (!offsets && indices.numel() == 0 && out.numel() == 0) {
    return;  // however many bags there are, whose bounds would take memory
  }
  const Table table =
      open_table("qops::embedding_bag", weight, bits, embedding_dim, out);
  const std::vector<int64_t> bounds = bag_bounds(indices, offsets, include_last_offset);
  const at::Tensor weights =
      per_sample_weights ? per_sample_weights->contiguous() : at::Tensor();
  const bool is_valid = with_indices(indices, [&]<class T>(std::span<const T> list) {
    const kernels::Bags<T> bags{
        list, bounds, weights.defined() ? weights.const_data_ptr<float>() : nullptr,
        padding_index(padding_idx, table.count), bag_mode(mode)};
    return kernels::pool_bags(table, bags, out.mutable_data_ptr<float>(),
                              torch_threads());
  });
  if (!is_valid) {
    refuse_indices("qops::embedding_bag", indices, table.count);
  }
}

at::Tensor embedding_bag_packed(const c10::intrusive_ptr<EmbeddingPackedParams>& weight,
                                const at::Tensor& indices,
                                const std::optional<at::Tensor>& offsets,
                                std::string_view mode,
                                const std::optional<at::Tensor>& per_sample_weights,
                                bool include_last_offset,
                                std::optional<int64_t> padding_idx) {
  return ops::embedding_bag(weight->weight, indices, offsets, mode, per_sample_weights,
                            include_last_offset, padding_idx, weight->bits,
                            weight->embedding_dim);
}

}  // namespace qops::native
