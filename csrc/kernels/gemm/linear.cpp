#include "kernels/gemm/linear.h"

#include "kernels/gemm/blocking.h"

namespace qops::kernels {
namespace {

// Runs one task's share of an int8 product. `load(rows)` fills the block, and
// `store(strip, position in the output)` is the output stage.
template <class Load, class Store>
void multiply_int8(ActivationBlock& block, const PackedWeight& weight, Span rows,
                   Span channels, Load load, Store store) {
  for_each_part(rows, block.capacity(), [&](Span loaded) {
    load(loaded);
    const auto finish = [&](const int32_t* sums, Span tile, Span strip) {
      store(Strip{sums, block.codings() + tile.first, tile.count, weight, strip.first,
                  strip.count},
            (loaded.first + tile.first) * weight.channels + strip.first);
    };
    multiply_block(block.kernel(), block.rows(), weight, channels, finish);
  });
}

void prefetch(const float* values, int64_t count) {
  constexpr int64_t kLineFloats = 64 / sizeof(float);
  for (int64_t i = 0; i < count; i += kLineFloats) {
    __builtin_prefetch(values + i, 0, /*locality=*/2);
  }
}

}  // namespace

DynamicLinear::DynamicLinear(const PackedWeight& weight, int64_t most_rows,
                             bool reduce_range, Threads threads)
    : weight_(weight), threads_(threads), tables_(active_gemm_tables()) {
  if (weight.type == WeightType::kInt8) {
    const int64_t tasks = Partition::most_tasks(most_rows, weight, threads.count);
    for (int64_t task = 0; task < tasks; ++task) {
      blocks_.emplace_back(weight, most_rows, reduce_range);
    }
  }
}

void DynamicLinear::operator()(const float* input, int64_t rows, float* out) {
  const Partition parts(rows, weight_, threads_.count);
  threads_.for_each(parts.tasks(), [&](int64_t task) {
    if (weight_.type == WeightType::kInt8) {
      run_int8(blocks_[task], input, parts.rows(task), parts.channels(task), out);
    } else {
      run_fp16(input, parts.rows(task), parts.channels(task), out);
    }
  });
}

void DynamicLinear::run_int8(ActivationBlock& block, const float* input, Span rows,
                             Span channels, float* out) const {
  const auto load = [&](Span part) {
    block.quantize(input + part.first * weight_.depth, part.count);
  };
  const auto store = [&](const Strip& strip, int64_t position) {
    tables_.stages.dequantize(strip, out + position, weight_.channels);
    // The next tile's part of the output can arrive while that tile is multiplied.
    const int64_t next = position + strip.row_count * weight_.channels;
    const int64_t end = std::min(next + strip.row_count * weight_.channels,
                                 (rows.first + rows.count) * weight_.channels);
    for (int64_t row = next; row < end; row += weight_.channels) {
      prefetch(out + row, strip.channel_count);
    }
  };
  multiply_int8(block, weight_, rows, channels, load, store);
}

void DynamicLinear::run_fp16(const float* input, Span rows, Span channels,
                             float* out) const {
  const int64_t row_bytes = weight_.depth * sizeof(float);
  for_each_part(rows, block_rows(row_bytes), [&](Span part) {
    const auto add_bias = [&](const float* sums, Span tile, Span strip) {
      const float* biases = weight_.biases + strip.first;
      for (int64_t row = 0; row < tile.count; ++row) {
        float* results =
            out + (part.first + tile.first + row) * weight_.channels + strip.first;
        for (int64_t c = 0; c < strip.count; ++c) {
          results[c] = sums[row * kStripWidth + c] + biases[c];
        }
      }
    };
    const RowBlock block{
        reinterpret_cast<const std::byte*>(input + part.first * weight_.depth),
        row_bytes, part.count};
    multiply_block(tables_.multiply.fp16, block, weight_, channels, add_bias);
  });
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
    const auto load = [&](Span part) {
      block.copy(input + part.first * weight.depth, part.count, from, flip);
    };
    const auto store = [&](const Strip& strip, int64_t position) {
      stages.requantize(strip, to, out + position, weight.channels);
    };
    multiply_int8(block, weight, parts.rows(task), parts.channels(task), load, store);
  });
}

}  // namespace qops::kernels
