#include "kernels/rnn/recurrent.h"

#include <algorithm>
#include <memory>

#include "kernels/gemm/blocking.h"
#include "kernels/gemm/linear.h"

namespace qops::kernels {
namespace {

// With fewer, a thread would read the whole weight for less than a tile of rows.
constexpr int64_t kLeastSequencesPerTask = 4;

std::unique_ptr<float[]> floats(int64_t count) {
  return std::make_unique_for_overwrite<float[]>(count);
}

// One direction of one layer.
struct Pass {
  const CellWeights& weights;
  bool is_backward;
  const float* from_input;  // the input's product, for every row of the schedule
  State state;
  float* out;
};

class Runner {
 public:
  Runner(const Network& network, const Schedule& schedule, Threads threads)
      : network_(network),
        schedule_(schedule),
        threads_(threads),
        gate_kernel_(active_gate_kernel(network.cell)),
        gates_size_(network.weights.front().hidden.channels),
        cell_size_(gates_size_ / gate_count(network.cell)),
        hidden_size_(network.weights.front().hidden.depth),
        from_input_(floats(network.directions * schedule.rows * gates_size_)) {}

  int64_t out_size() const { return network_.directions * hidden_size_; }

  void run_layer(int64_t layer, const float* input, State state, float* out) {
    std::vector<Pass> passes;
    for (int64_t direction = 0; direction < network_.directions; ++direction) {
      const int64_t index = layer * network_.directions + direction;
      const CellWeights& weights = network_.weights[index];
      float* product = from_input_.get() + direction * schedule_.rows * gates_size_;
      DynamicLinear(weights.input, schedule_.rows, network_.reduce_range, threads_)(
          input, schedule_.rows, product);
      passes.push_back({weights, direction == 1, product,
                        skip(state, index * schedule_.batch),
                        out + direction * hidden_size_});
    }
    run_passes(passes);
  }

 private:
  State skip(State state, int64_t sequences) const {
    return {state.hidden + sequences * hidden_size_,
            state.cell ? state.cell + sequences * cell_size_ : nullptr};
  }

  // Directions and sequences are independent, so threads that divide them never wait
  // for each other. When there are too few, the threads share each step's product.
  void run_passes(const std::vector<Pass>& passes) const {
    const int64_t directions = network_.directions;
    const WeightShape& weight = passes.front().weights.hidden;
    const int64_t threads =
        Partition::most_tasks(directions * schedule_.rows, weight, threads_.count);
    const int64_t groups = std::max<int64_t>(
        1, std::min(threads / directions, schedule_.batch / kLeastSequencesPerTask));
    const int64_t tasks = std::min(threads, directions * groups);
    if (tasks == 1 ||
        tasks < Partition::most_tasks(schedule_.batch, weight, threads_.count)) {
      for (const Pass& pass : passes) {
        run_steps(pass, {0, schedule_.batch}, threads_);
      }
      return;
    }
    threads_.for_each(directions * groups, [&](int64_t task) {
      run_steps(passes[task / groups], share(schedule_.batch, 1, task % groups, groups),
                Threads{});
    });
  }

  // A sequence that has ended, or going backward has not begun, keeps its state.
  void run_steps(const Pass& pass, Span sequences, Threads threads) const {
    const bool reduce_range = network_.reduce_range;
    const State state = skip(pass.state, sequences.first);
    DynamicLinear recur(pass.weights.hidden, sequences.count, reduce_range, threads);
    const auto from_hidden = floats(sequences.count * gates_size_);
    std::optional<DynamicLinear> project;
    std::unique_ptr<float[]> unprojected;
    if (pass.weights.projection) {
      project.emplace(*pass.weights.projection, sequences.count, reduce_range, threads);
      unprojected = floats(sequences.count * cell_size_);
    }
    float* gated = project ? unprojected.get() : state.hidden;

    const int64_t length = schedule_.steps.size();
    for (int64_t time = 0; time < length; ++time) {
      const auto& step = schedule_.steps[pass.is_backward ? length - 1 - time : time];
      const int64_t count = std::min(step.sequences - sequences.first, sequences.count);
      if (count <= 0) {
        continue;
      }
      const auto row = [&](int64_t i) {
        return schedule_.row(step, sequences.first + i);
      };
      recur(state.hidden, count, from_hidden.get());
      for (int64_t i = 0; i < count; ++i) {
        gate_kernel_({pass.from_input + row(i) * gates_size_,
                      from_hidden.get() + i * gates_size_, skip(state, i).cell,
                      gated + i * cell_size_, cell_size_});
      }
      if (project) {
        (*project)(gated, count, state.hidden);
      }
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(skip(state, i).hidden, hidden_size_,
                    pass.out + row(i) * out_size());
      }
    }
  }

  const Network& network_;
  const Schedule& schedule_;
  Threads threads_;
  GateKernel gate_kernel_;
  int64_t gates_size_;
  int64_t cell_size_;
  int64_t hidden_size_;  // after any projection
  std::unique_ptr<float[]> from_input_;
};

}  // namespace

void run_network(const Network& network, const Schedule& schedule, const float* input,
                 State state, float* out, Threads threads) {
  Runner runner(network, schedule, threads);
  const int64_t layers = network.weights.size() / network.directions;
  // A layer has taken its input's product before it writes, so `out` serves them all.
  for (int64_t layer = 0; layer < layers; ++layer) {
    runner.run_layer(layer, layer == 0 ? input : out, state, out);
  }
}

}  // namespace qops::kernels
