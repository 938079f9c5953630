// How a call of a formula is run, for the shapes, strides and dtypes that it has. Free
// of torch.
//
// A step is one loop over a shape. A phase is steps that agree on what a row is: they
// take a tile of rows through all of them, so what passes between them stays in cache.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "opsmith/formula/loops.h"

namespace opsmith::formula {

using Shape = std::vector<int64_t>;

inline int64_t numel_of(std::span<const int64_t> shape) {
  uint64_t count = 1;
  for (const int64_t size : shape) {
    count *= size;
  }
  return count;
}

// The arithmetic of a step.
enum class Domain : uint8_t { kFloat32, kFloat64, kInt64 };

struct Buffer {
  enum Kind : uint8_t {
    kTensor,    // An argument or a result.
    kConstant,  // `bits` is its one element.
    kWhole,     // A temporary at `offset` of the call's scratch memory.
    kTiled,     // One tile's part of a temporary, at `offset` of a thread's.
  };

  Kind kind;
  DType dtype;
  Shape sizes = {};
  Shape strides = {};
  int64_t numel = 1;
  int64_t offset = 0;
  int64_t bits = 0;
  bool is_quantized = false;
};

// Counted in elements, as though a tiled buffer were whole.
struct View {
  bool operator==(const View&) const = default;

  // That of a tensor has the tensor's number.
  int buffer;
  int64_t offset = 0;
  Shape strides = {};
};

struct Step {
  Domain domain;
  // Unless the step is fused.
  Op op = Op::clone;
  // Which of the formula's own steps it is.
  std::optional<size_t> fused = {};
  std::vector<float> numbers = {};
  std::vector<DType> casts = {};
  // What integer arithmetic wraps to.
  DType wraps_to = DType::kInt64;

  Shape sizes = {};
  std::vector<View> inputs = {};
  View out = {};

  // `out` then has strides of 0, and the buffer `totals` is laid out as its own is.
  std::optional<Op> reduction = {};
  int totals = -1;
  // The last dimension is not reduced.
  bool is_vertical = false;
  // Each part of the phase has totals of its own, which are joined when it ends.
  bool crosses_tiles = false;

  // The loop runs along this many of the last dimensions.
  size_t run_dimensions = 1;
  // It touches only temporaries, which have room for a whole last pack.
  bool may_overrun = false;
};

struct Phase {
  std::vector<Step> steps;
  // Each step and each tiled buffer is this many equal runs of its elements.
  int64_t rows;
  int64_t rows_per_tile = 0;
  int64_t tiles = 0;
  // Threads take whole parts. Their number follows from the shapes alone.
  int64_t parts = 0;
  int64_t scratch_bytes = 0;
  bool is_threaded = false;
};

struct Routes;

namespace device {
struct Program;
}

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Phase> phases = {};
  int64_t scratch_bytes = 0;
  // Made by the first call on each device. Threads do not share plans.
  mutable std::shared_ptr<const Routes> for_cpu = {};
  mutable std::shared_ptr<const device::Program> for_cuda = {};
};

// Where a call has one of the plan's tensors.
struct Memory {
  char* data;
  Affine affine = {1, 0};
};

// Groups `steps`, which are in an order that is right, and lays out the temporaries.
Plan schedule(std::vector<Buffer> buffers, std::vector<Step> steps);

void run_on_cpu(const Plan& plan, std::span<const Memory> tensors, Isa isa,
                Loops fused);

}  // namespace opsmith::formula
