// Between an operator's call and its plan. A model makes the same calls again and
// again, so each thread keeps its recent plans.
#include "opsmith/formula/kernel.h"

#include "opsmith/description.h"
#include "opsmith/library.h"
#include "opsmith/quantizers.h"
#include "opsmith/tensors.h"
#include "opsmith/value.h"

namespace opsmith::formula {
namespace {

struct Planned {
  Key key;
  std::optional<ScalarType> assumed_default;
  std::vector<TensorSpec> results;
  Plan plan;
};

struct TensorArgument {
  size_t position;
  const Parameter* parameter;
  const Tensor* tensor;
  bool is_quantized;
  // Its own number, or that of an earlier argument that is the very same memory.
  size_t buffer;
};

// What the meta function finds out, in the invocation's arena.
struct Prepared {
  Prepared() {}  // Not zeroed first.

  SmallVector<TensorArgument, 8> arguments;
  std::shared_ptr<const Planned> planned;
};

Prepared& prepared_of(const Invocation& invocation) {
  return *static_cast<Prepared*>(invocation.prepared);
}

// Plans assume that what is written shares no memory, or else all of it.
void separate(Invocation& invocation, TensorArgument& written, TensorArgument& other) {
  if (!has_memory(*written.tensor) || !has_memory(*other.tensor)) {
    return;
  }
  const Region ours = region_of(*written.tensor), theirs = region_of(*other.tensor);
  if (!ours.overlaps(theirs) || !(ours == theirs || elements_collide(ours, theirs))) {
    return;
  }
  OPSMITH_ASSERT(!other.parameter->is_written, written.parameter->name, " and ",
                 other.parameter->name, " share their memory");
  if (ours == theirs && !other.is_quantized &&
      written.tensor->scalar_type() == other.tensor->scalar_type()) {
    other.buffer = written.buffer;
  } else {
    auto& copy = invocation.arena.make<std::optional<Tensor>>();
    other.tensor = &copy.emplace(copy_of(*other.tensor));
  }
}

void find_tensors(Invocation& invocation) {
  const Form& form = invocation.form;
  auto& arguments = prepared_of(invocation).arguments;
  for (size_t i = 0; i < form.inputs.size(); ++i) {
    if (const Value& value = *invocation.arguments[i];
        value.isTensor() && value.toTensor().defined()) {
      arguments.push_back({i, &form.signature.arguments[form.inputs[i].position],
                           &value.toTensor(), form.inputs[i].is_quantized,
                           arguments.size()});
    }
  }
  for (TensorArgument& written : arguments) {
    // The destination of an in-place form is the runtime's to fill.
    if (written.parameter->is_written && form.write == opsmith::Write::kNew) {
      OPSMITH_ASSERT(!overlaps_itself(*written.tensor), "several elements of ",
                     written.parameter->name,
                     " share one memory location; clone it first");
      for (TensorArgument& other : arguments) {
        if (&other != &written) {
          separate(invocation, written, other);
        }
      }
    }
  }
}

Buffer buffer_of(Shape sizes, Shape strides, ScalarType dtype, bool holds_reals,
                 const char* name) {
  const int64_t numel = numel_of(sizes);
  const ScalarType stored = is_quantized(dtype) ? code_dtype(name, dtype) : dtype;
  Buffer buffer{Buffer::kTensor, from_torch(stored, name), std::move(sizes),
                std::move(strides), numel};
  buffer.is_quantized = holds_reals;
  return buffer;
}

// An image keeps the channels-last layout of the first tensor.
TensorSpec result_like(const TensorArgument& first, const Expr& result,
                       ScalarType dtype) {
  const rule::Tensor like{first.tensor};
  const bool keeps = like.dim().value == result.dim().value;
  return like.new_empty(
      result.shape(), dtype,
      keeps ? like.suggest_memory_format() : MemoryFormat::Contiguous);
}

Shape strides_of(Shape shape, MemoryFormat format) {
  if (format == MemoryFormat::Contiguous) {
    return dense_strides(shape);
  }
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Shape strides = dense_strides(shape);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

// That of the first quantized argument, or else the argument `dtype`.
std::optional<ScalarType> dtype_of_codes(Invocation& invocation) {
  const Form& form = invocation.form;
  if (form.structure->scheme == Scheme::kSetByKernel) {
    return std::nullopt;
  }
  for (const TensorArgument& argument : prepared_of(invocation).arguments) {
    if (argument.is_quantized) {
      return argument.tensor->scalar_type();
    }
  }
  const auto given = std::ranges::find(form.inputs, "dtype", &Form::Input::name);
  const ScalarType dtype = invocation.read<ScalarType>(given - form.inputs.begin());
  OPSMITH_ASSERT(is_quantized(dtype) || holds_codes(dtype),
                 "dtype must be one of quantized codes, but is ", dtype);
  return dtype;
}

using Trace = Results (*)(const Formula&, Invocation&);

Planned make_planned(const Formula& formula, Trace trace, Invocation& invocation,
                     Key key) {
  const auto& arguments = prepared_of(invocation).arguments;
  std::vector<Buffer> tensors;
  for (const TensorArgument& argument : arguments) {
    const Tensor& tensor = *argument.tensor;
    const char* const name = argument.parameter->name.c_str();
    OPSMITH_ASSERT(argument.is_quantized || !is_quantized(tensor.scalar_type()), name,
                   " must not be quantized, but is ", tensor.scalar_type());
    tensors.push_back(buffer_of(tensor.sizes().vec(), tensor.strides().vec(),
                                tensor.scalar_type(), argument.is_quantized, name));
  }
  Graph graph;
  const std::optional<ScalarType> codes = dtype_of_codes(invocation);
  std::vector<TensorSpec> specs;
  std::vector<int> results;
  for (const Expr result : trace(formula, invocation)) {
    results.push_back(result.read());
    const TensorSpec& spec = specs.emplace_back(
        result_like(arguments[0], result, codes.value_or(result.dtype())));
    const Shape& shape = result.node().shape;
    tensors.push_back(buffer_of(shape, strides_of(shape, spec.memory_format),
                                spec.dtype, codes.has_value(), "the result"));
  }
  for (const Write write : graph.writes) {
    const int position = graph.nodes[graph.base_of(write.target)].parameters[1];
    const Parameter& parameter =
        invocation.form.signature.arguments[invocation.form.inputs[position].position];
    OPSMITH_ASSERT(parameter.is_written, "the formula writes to ", parameter.name,
                   ", which the schema does not mark with `!`");
  }
  return {std::move(key), graph.assumed_default, std::move(specs),
          make_plan(graph, formula.patterns, std::move(tensors), results)};
}

void find_plan(const Formula& formula, Trace trace, Invocation& invocation, Key key) {
  Prepared& prepared = invocation.arena.make<Prepared>();
  invocation.prepared = &prepared;
  find_tensors(invocation);
  key.push_back(reinterpret_cast<intptr_t>(&invocation.form));
  for (const TensorArgument& argument : prepared.arguments) {
    const Tensor& tensor = *argument.tensor;
    const auto sizes = tensor.sizes(), strides = tensor.strides();
    key.push_back(argument.position << 32 | argument.buffer);
    key.push_back(sizes.size() << 32 | static_cast<size_t>(tensor.scalar_type()));
    for (size_t d = 0; d < sizes.size(); ++d) {
      key.push_back(sizes[d]);
      key.push_back(strides[d]);
    }
  }
  key.push_back(
      static_cast<int64_t>(dtype_of_codes(invocation).value_or(ScalarType::Float)));
  formula.add_to_key(invocation, key);

  uint64_t hash = 0;
  for (const int64_t item : key) {
    hash = std::rotl(hash, 7) + item * 0x9E3779B97F4A7C15;
  }
  // Two to a set, so that a pair of calls that collide do not push each other out.
  constexpr int kSetBits = 7;
  thread_local std::vector<std::array<std::shared_ptr<const Planned>, 2>> recent(
      1 << kSetBits);
  auto& set = recent[hash >> (64 - kSetBits)];
  const auto serves = [&](const std::shared_ptr<const Planned>& planned) {
    return planned && planned->key == key &&
           (!planned->assumed_default ||
            planned->assumed_default == rule::default_dtype());
  };
  if (!serves(set[0])) {
    std::swap(set[0], set[1]);
    if (!serves(set[0])) {
      set[0] = std::make_shared<Planned>(
          make_planned(formula, trace, invocation, std::move(key)));
    }
  }
  prepared.planned = set[0];
  for (TensorSpec spec : prepared.planned->results) {
    spec.device = prepared.arguments[0].tensor->device();
    invocation.give(std::move(spec));
  }
}

Results trace_values(const Formula& formula, Invocation& invocation) {
  return formula.trace(invocation);
}

Results trace_gradients(const Formula& formula, Invocation& invocation) {
  const Form& form = invocation.form;
  const size_t masks = form.inputs.size() - 2;
  const uint64_t written = invocation.integer(masks),
                 asked = invocation.integer(masks + 1);
  Results results;
  for (const Expr result : formula.trace(invocation)) {
    results.append(Expr::of(result.read()));
  }
  std::vector<std::optional<Expr>> incoming, wanted;
  std::vector<Expr> arguments;
  size_t position = 0;
  for (; wanted.size() < form.signature.results.size(); ++position) {
    if (form.signature.arguments[position].type.starts_with("Tensor")) {
      const std::optional<Expr> tensor = argument(invocation, position);
      if (written >> wanted.size() & 1) {
        results.append(tensor ? Expr::of(tensor->read()) : Expr(0));
      }
      if (wanted.emplace_back(asked >> wanted.size() & 1 ? tensor : std::nullopt)) {
        arguments.push_back(*tensor);
      }
    }
  }
  OPSMITH_ASSERT(position + results.size() <= masks, "there are too few gradients");
  for (position = masks - results.size(); position < masks; ++position) {
    incoming.push_back(argument(invocation, position));
  }
  Graph::current().writes.clear();
  const std::vector<Expr> found = gradients(results, incoming, arguments);
  Results all;
  auto next = found.begin();
  for (const std::optional<Expr>& tensor : wanted) {
    all.append(tensor ? *next++ : Expr(0.0).to(DType::kFloat32).expand(Shape{0}));
  }
  return all;
}

}  // namespace

std::optional<Expr> argument(const Invocation& invocation, size_t position) {
  const auto& arguments = prepared_of(invocation).arguments;
  const auto found = std::ranges::find(arguments, position, &TensorArgument::position);
  if (found == arguments.end()) {
    return std::nullopt;
  }
  const Tensor& tensor = *found->tensor;
  const ScalarType own = tensor.scalar_type();
  DType dtype = from_torch(is_quantized(own) ? code_dtype("", own) : own, "");
  if (found->is_quantized) {
    dtype = fits_float32(dtype) ? DType::kFloat32 : DType::kFloat64;
  }
  return Expr::of(
      {Op::argument,
       dtype,
       tensor.sizes().vec(),
       {},
       {static_cast<int64_t>(found->buffer), static_cast<int64_t>(position)}});
}

void prepare(const Formula& formula, Invocation& invocation) {
  rule::run(rule::rule_name(invocation.form),
            [&] { find_plan(formula, trace_values, invocation, {}); });
}

void prepare_gradients(const Formula& formula, Invocation& invocation) {
  const size_t masks = invocation.arguments.size() - 2;
  const Key key{invocation.integer(masks), invocation.integer(masks + 1)};
  rule::run(rule::rule_name(invocation.form),
            [&] { find_plan(formula, trace_gradients, invocation, key); });
}

// The kernel's arguments are the inputs, each quantized one followed by its scale and
// zero point, and then the outputs.
Job::Job(Invocation& invocation) : plan(prepared_of(invocation).planned->plan) {
  const Form& form = invocation.form;
  const auto& arguments = prepared_of(invocation).arguments;
  const auto& named = form.structure->quantizer_arguments;
  const auto memory_of = [](const Tensor& tensor, Affine affine) {
    return Memory{static_cast<char*>(const_cast<void*>(tensor.const_data_ptr())),
                  affine};
  };
  Affine of_results{1, 0};
  auto argument = arguments.begin();
  size_t at = 0;
  for (size_t i = 0; i < form.inputs.size();
       at += form.inputs[i++].is_quantized ? 3 : 1) {
    const Form::Input& input = form.inputs[i];
    const Affine affine =
        input.is_quantized ? Affine{invocation.real(at + 1), invocation.integer(at + 2)}
                           : Affine{1, 0};
    if (argument != arguments.end() && argument->position == i) {
      if (argument->parameter->is_written) {
        argument->tensor->mutable_data_ptr();  // Ends any copy-on-write sharing.
      }
      tensors.push_back(memory_of(*argument++->tensor, affine));
    }
    if (named.size() == 1 && input.name == named[0]) {
      of_results = affine;
    } else if (named.size() == 2 && input.name == named[0]) {
      of_results.scale = invocation.real(at);
    } else if (named.size() == 2 && input.name == named[1]) {
      of_results.zero_point = invocation.integer(at);
    }
  }
  for (; at < invocation.arguments.size(); ++at) {
    tensors.push_back(
        {static_cast<char*>(invocation.tensor(at).mutable_data_ptr()), of_results});
  }
}

Isa chosen_isa() {
  static const Isa isa = choose_isa(kLibrary.isa_variable);
  return isa;
}

}  // namespace opsmith::formula
