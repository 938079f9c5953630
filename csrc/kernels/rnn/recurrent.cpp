#include "kernels/rnn/recurrent.h"

#include <algorithm>
#include <memory>

#include "kernels/gemm/blocking.h"
#include "kernels/lockstep.h"
#include "kernels/rnn/stepper.h"

namespace qops::kernels {
namespace {

// A thread with its own sequences reads the whole weight at every step, so the further
// that is from fitting its cache, the more sequences it needs to hide the reading. With
// that many it beats threads that exchange states, most of all on cores that share no
// cache.
int64_t least_sequences(const PackedWeight& weight) {
  constexpr int64_t kBytesPerSequence = 256 << 10;
  const int64_t bytes = weight.channels / kPanelWidth * weight.panel_bytes;
  return std::clamp<int64_t>(bytes / kBytesPerSequence, 2, 24);
}

// Less of a step than this is not worth handing the hidden state between cores.
constexpr double kLeastProductsPerPart = 128 << 10;

// How threads share one direction of a layer. Groups of sequences never wait for each
// other. The parts of a group divide the cell's units, and meet after every step.
struct Division {
  int64_t threads;
  int64_t groups;
  int64_t parts;
};

Division divide(const Network& network, const CellWeights& weights,
                const Schedule& schedule, int64_t most_threads) {
  const PackedWeight& hidden = weights.hidden;
  const WeightShape both{hidden.format, hidden.channels,
                         weights.input.depth + hidden.depth};
  const int64_t threads =
      Partition::most_tasks(network.directions * schedule.rows, both, most_threads);
  const int64_t each = std::max<int64_t>(threads / network.directions, 1);

  int64_t groups =
      std::clamp<int64_t>(schedule.batch / least_sequences(hidden), 1, each);
  while (each % groups != 0) {
    --groups;
  }
  const double products =
      static_cast<double>(schedule.batch) / groups * both.channels * both.depth;
  const int64_t panels = hidden.channels / gate_count(network.cell) / kPanelWidth;
  const int64_t parts = std::min<double>(products / kLeastProductsPerPart,
                                         std::min(each / groups, panels));
  if (parts <= 1) {
    return {threads, std::clamp<int64_t>(schedule.batch, 1, each), 1};
  }
  return {threads, groups, parts};
}

void run_layer(const Network& network, int64_t layer, const Schedule& schedule,
               const float* input, State state, float* out, Threads threads) {
  const CellWeights* weights = &network.weights[layer * network.directions];
  const int64_t hidden_size = weights->hidden.depth;
  const int64_t cell_size = weights->hidden.channels / gate_count(network.cell);
  const Division division = divide(network, *weights, schedule, threads.count);
  const int64_t parts = division.parts;
  std::vector<float> unprojected(
      weights->projection ? network.directions * schedule.batch * cell_size : 0);

  std::vector<Stepper> steppers;
  std::vector<Lockstep> teams;
  steppers.reserve(network.directions * division.groups * parts);
  for (int64_t direction = 0; direction < network.directions; ++direction) {
    for (int64_t group = 0; group < division.groups; ++group) {
      const Span sequences = share(schedule.batch, 1, group, division.groups);
      const int64_t in_layer = direction * schedule.batch + sequences.first;
      const int64_t in_state = layer * network.directions * schedule.batch + in_layer;
      const Pass pass{
          .network = network,
          .weights = weights[direction],
          .schedule = schedule,
          .sequences = sequences,
          .is_backward = direction == 1,
          .input = input,
          .state = {state.hidden + in_state * hidden_size,
                    state.cell ? state.cell + in_state * cell_size : nullptr},
          .out = out + direction * hidden_size,
          .unprojected =
              unprojected.empty() ? nullptr : &unprojected[in_layer * cell_size],
      };
      for (int64_t part = 0; part < parts; ++part) {
        steppers.emplace_back(pass, part, parts);
      }
      if (parts > 1) {
        teams.emplace_back(parts);
      }
    }
  }

  threads.count = division.threads;
  threads.for_each(steppers.size(), [&](int64_t task) {
    Stepper* team = &steppers[task - task % parts];
    const auto run = [&](int64_t phase, int64_t part) { team[part].run(phase); };
    if (parts > 1) {
      teams[task / parts].join(task % parts, team->phases(), run);
    } else {
      for (int64_t phase = 0; phase < team->phases(); ++phase) {
        run(phase, 0);
      }
    }
    if (task % parts == 0) {
      team->store_hidden_state();
    }
  });
}

}  // namespace

void run_network(const Network& network, const Schedule& schedule, const float* input,
                 State state, float* out, Threads threads) {
  const int64_t layers = network.weights.size() / network.directions;
  std::unique_ptr<float[]> spare;
  if (layers > 1) {
    spare = std::make_unique_for_overwrite<float[]>(
        schedule.rows * network.directions * network.weights.front().hidden.depth);
  }
  // Layers write to the two in turn, and the last to `out`.
  for (int64_t layer = 0; layer < layers; ++layer) {
    float* result = (layers - layer) % 2 == 1 ? out : spare.get();
    run_layer(network, layer, schedule, input, state, result, threads);
    input = result;
  }
}

}  // namespace qops::kernels
