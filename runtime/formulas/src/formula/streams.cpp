#include "opsmith/formula/streams.h"

#include <algorithm>

namespace opsmith::formula {
namespace {

constexpr int64_t kPageBytes = 4096;

}  // namespace

Streams::Streams(const Plan& plan, const Phase& phase,
                 std::span<const Memory> tensors) {
  if (phase.tiles < kFewestTiles) {
    return;
  }
  int64_t effort = 0;
  for (const Step& step : phase.steps) {
    effort += numel_of(step.sizes) / phase.rows * phase.rows_per_tile *
              effort_of_pack(step.inputs.size(), step.reduction.has_value());
    for (size_t t = 0; t <= step.inputs.size(); ++t) {
      const int id = (t < step.inputs.size() ? step.inputs[t] : step.out).buffer;
      if (plan.buffers[id].kind == Buffer::kTensor) {
        add(phase, plan.buffers[id], tensors[id].data);
      }
    }
  }
  if (count_ == 0) {
    return;
  }
  int64_t total = 0;
  for (const Stream& stream : std::span(streams_, count_)) {
    total += stream.tile_bytes;
    piece_bytes_ = std::min(piece_bytes_, stream.tile_bytes);
  }
  piece_bytes_ = std::max(piece_bytes_, total / kMostOperands);
  // Memory serves several pages at once faster than one after another.
  while (piece_bytes_ >= 2 * kPageBytes && 2 * total <= kMostOperands * piece_bytes_) {
    piece_bytes_ /= 2;
  }
  period_ = std::max<int64_t>(effort / kPack * kAskedBytes / piece_bytes_, 1);
}

Lookahead Streams::of_tile(int64_t tile) const {
  Lookahead lookahead;
  for (const auto [start, tile_bytes] : std::span(streams_, count_)) {
    for (int64_t at = 0; at < tile_bytes && lookahead.count < kMostOperands;
         at += piece_bytes_) {
      lookahead.starts[lookahead.count++] = start + tile * tile_bytes + at;
      lookahead.period = lookahead.wait = period_;
    }
  }
  return lookahead;
}

void Streams::add(const Phase& phase, const Buffer& buffer, const char* data) {
  if (buffer.numel % phase.rows != 0 || count_ == kMostOperands) {
    return;
  }
  int64_t stride = 1;
  for (size_t d = buffer.sizes.size(); d-- > 0; stride *= buffer.sizes[d]) {
    if (buffer.sizes[d] > 1 && buffer.strides[d] != stride) {
      return;
    }
  }
  const int64_t bytes = buffer.numel * size_of(buffer.dtype);
  const Stream stream{reinterpret_cast<uintptr_t>(data),
                      bytes / phase.rows * phase.rows_per_tile};
  if (stream.tile_bytes >= 1024 &&
      !std::ranges::count(std::span(streams_, count_), stream.start, &Stream::start)) {
    streams_[count_++] = stream;
  }
}

}  // namespace opsmith::formula
