// Turns a graph into steps. A part of it that looks like one of the formula's fused
// steps becomes that one, and whatever is left takes a step for each operation.
#pragma once

#include "opsmith/formula/graph.h"

namespace opsmith::formula {

// The operations of a fused step. Its tensors come first, and then its numbers.
struct Pattern {
  struct Part {
    Op op;
    std::vector<int> operands = {};
    // Of a cast: which of the step's dtypes it takes, or none for float32.
    std::optional<size_t> cast = {};
    // Of a number that the step has written out.
    std::optional<double> constant = {};
  };

  std::vector<Part> parts;
  int root;
  int tensors;
  int numbers;
  Sink sink;
};

// What a fused step is called on to give its pattern.
struct Sketch : Recorded<Sketch> {
  Sketch(Pattern* pattern, int id) : pattern(pattern), id(id) {}
  Sketch(double constant) : constant(constant) {}

  static Sketch apply(Op op, std::initializer_list<Sketch> operands);
  Sketch to(DType stand_in) const;
  Sketch to_float32() const { return apply(Op::cast, {*this}); }

  Pattern* pattern = nullptr;
  int id = 0;
  double constant = 0;
};

OPSMITH_INFIX_OPERATORS(inline, Sketch)

Pattern pattern_of(Sketch (*apply)(const Sketch*, const DType*), int tensors,
                   int numbers, Sink sink);

template <class Step>
Sketch sketch_of(const Sketch* operands, const DType* casts) {
  const Sketch value = Step::apply(operands, casts);
  return Step::kLast == Op::clone ? value : Sketch::apply(Step::kLast, {value});
}

template <class... Step>
std::vector<Pattern> patterns_of(Steps<Step...>) {
  return {pattern_of(sketch_of<Step>, Step::kTensors, Step::kNumbers, Step::kSink)...};
}

Domain domain_of(const Graph& graph, const Node& node);
// Whether it is integer arithmetic that can leave the range of its dtype.
bool may_wrap(const Graph& graph, const Node& node);

struct Match {
  size_t pattern;
  std::vector<int> tensors;
  std::vector<float> numbers;
  std::vector<DType> casts;
};

// The pattern that covers most of what computes `root`, if possible with that sink.
std::optional<Match> best_match(const Graph& graph, std::span<const Pattern> patterns,
                                int root, Sink sink);

// `tensors` has the arguments, and then one for each of the `results`.
Plan make_plan(const Graph& graph, std::span<const Pattern> patterns,
               std::vector<Buffer> tensors, std::span<const int> results);

Shape dense_strides(const Shape& shape);

}  // namespace opsmith::formula
