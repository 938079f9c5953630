#include "kernels/gemm/linear.h"

#include "kernels/gemm/blocking.h"

namespace qops::kernels {
namespace {

Strip strip_of(const ActivationBlock& block, const PackedWeight& weight,
               const int32_t* sums, Span tile, Span channels) {
  return {sums,           block.codings() + tile.first,
          tile.count,     weight,
          channels.first, channels.count};
}

void prefetch(const float* values, int64_t count) {
  constexpr int64_t kLineFloats = 64 / sizeof(float);
  for (int64_t i = 0; i < count; i += kLineFloats) {
    __builtin_prefetch(values + i, 0, /*locality=*/2);
  }
}

}  // namespace

void dynamic_linear(const float* input, int64_t rows, const PackedWeight& weight,
                    bool reduce_range, float* out, Threads threads) {
  const Partition parts(rows, weight, threads.count);
  threads.for_each(parts.tasks(), [&](int64_t task) {
    const Span own = parts.rows(task), channels = parts.channels(task);
    LinearTask(weight, own.count, reduce_range)(input + own.first * weight.depth,
                                                own.count, {&channels, 1},
                                                out + own.first * weight.channels);
  });
}

LinearTask::LinearTask(const PackedWeight& weight, int64_t most_rows, bool reduce_range)
    : weight_(weight), tables_(active_gemm_tables()) {
  if (weight.type == WeightType::kInt8) {
    block_.emplace(weight, most_rows, reduce_range);
  }
}

void LinearTask::operator()(const float* input, int64_t rows,
                            std::span<const Span> channels, float* out) {
  const int64_t capacity =
      block_ ? block_->capacity() : block_rows(weight_.depth * sizeof(float));
  for_each_part({0, rows}, capacity, [&](Span part) {
    block_ ? run_int8(input, part, channels, out)
           : run_fp16(input, part, channels, out);
  });
}

template <class Sum, class Finish>
void LinearTask::multiply(const Microkernel<Sum>& kernel, const RowBlock& block,
                          std::span<const Span> channels, Finish finish) {
  const bool is_forward = order_ == Order::kForward;
  for (size_t i = 0; i < channels.size(); ++i) {
    const Span span = channels[is_forward ? i : channels.size() - 1 - i];
    multiply_block(kernel, block, weight_, span, order_, finish);
  }
  order_ = is_forward ? Order::kBackward : Order::kForward;
}

void LinearTask::run_int8(const float* input, Span rows, std::span<const Span> channels,
                          float* out) {
  block_->quantize(input + rows.first * weight_.depth, rows.count);
  const auto dequantize = [&](const int32_t* sums, Span tile, Span strip) {
    const auto results = [&](int64_t row) {
      return out + (rows.first + row) * weight_.channels + strip.first;
    };
    tables_.stages.dequantize(strip_of(*block_, weight_, sums, tile, strip),
                              results(tile.first), weight_.channels);
    // The next tile's part of the output can arrive while that tile is multiplied.
    const int64_t next = tile.first + tile.count;
    for (int64_t row = next; row < std::min(next + tile.count, rows.count); ++row) {
      prefetch(results(row), strip.count);
    }
  };
  multiply(block_->kernel(), block_->rows(), channels, dequantize);
}

void LinearTask::run_fp16(const float* input, Span rows, std::span<const Span> channels,
                          float* out) {
  const auto add_bias = [&](const float* sums, Span tile, Span strip) {
    const float* biases = weight_.biases + strip.first;
    for (int64_t row = 0; row < tile.count; ++row) {
      float* results =
          out + (rows.first + tile.first + row) * weight_.channels + strip.first;
      for (int64_t c = 0; c < strip.count; ++c) {
        results[c] = sums[row * kStripWidth + c] + biases[c];
      }
    }
  };
  const RowBlock block{
      reinterpret_cast<const std::byte*>(input + rows.first * weight_.depth),
      weight_.depth * static_cast<int64_t>(sizeof(float)), rows.count};
  multiply(tables_.multiply.fp16, block, channels, add_bias);
}

void static_linear(const uint8_t* input, int64_t rows, const PackedWeight& weight,
                   const StaticParameters& parameters, uint8_t* out, Threads threads) {
  const uint8_t flip = parameters.is_signed ? 128 : 0;
  const Affine from{parameters.input.scale, parameters.input.zero_point + flip};
  const int32_t zero_point = parameters.out.zero_point + flip;
  const Requantization to{from.scale, parameters.out.scale, zero_point,
                          parameters.relu ? zero_point : 0, flip};
  const StageTable& stages = active_gemm_tables().stages;

  const Partition parts(rows, weight, threads.count);
  threads.for_each(parts.tasks(), [&](int64_t task) {
    ActivationBlock block(weight, parts.rows(task).count, /*is_seven_bit=*/false);
    for_each_part(parts.rows(task), block.capacity(), [&](Span part) {
      block.copy(input + part.first * weight.depth, part.count, from, flip);
      const auto requantize = [&](const int32_t* sums, Span tile, Span strip) {
        stages.requantize(
            strip_of(block, weight, sums, tile, strip), to,
            out + (part.first + tile.first) * weight.channels + strip.first,
            weight.channels);
      };
      multiply_block(block.kernel(), block.rows(), weight, parts.channels(task),
                     Order::kForward, requantize);
    });
  });
}

}  // namespace qops::kernels
