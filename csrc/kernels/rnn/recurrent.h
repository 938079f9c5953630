// A stack of recurrent layers, run over whole sequences.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/gemm/packed_weight.h"
#include "kernels/rnn/gate_table.h"
#include "kernels/rnn/schedule.h"
#include "kernels/threads.h"

namespace qops::kernels {

// One direction of one layer.
struct CellWeights {
  PackedWeight input;
  PackedWeight hidden;
  std::optional<PackedWeight> projection;  // only an LSTM may have one
};

// The caller has checked that the weights' shapes fit together.
struct Network {
  Cell cell;
  int64_t directions;
  std::vector<CellWeights> weights;  // by layer, then forward before backward
  bool reduce_range;
};

// Both are [layers * directions, batch, size], and are updated in place.
struct State {
  float* hidden;
  float* cell;  // null unless the network is an LSTM
};

// `input` and `out` are contiguous, with their rows in the order of the schedule.
void run_network(const Network& network, const Schedule& schedule, const float* input,
                 State state, float* out, Threads threads);

}  // namespace qops::kernels
