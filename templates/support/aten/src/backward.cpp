// A backward that raises.
//
// torch.compile traces the backward of every graph whose result needs a gradient, so a
// node that threw would stop the forward pass from compiling. This one calls an
// operator whose fake succeeds and whose kernel throws.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/functions/utils.h>

#include "opsmith/registration.h"
#include "opsmith/stack.h"

namespace opsmith {
namespace {

namespace autograd = torch::autograd;

at::Tensor fail(const at::Tensor&, c10::SymIntArrayRef, at::ScalarType, at::Device,
                std::string_view op) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      false, op,
      " has no backward. Detach its inputs or call it under torch.no_grad(); to give "
      "it one, set `autograd: none` and use torch.library.register_autograd");
}

at::Tensor pretend(const at::Tensor&, c10::SymIntArrayRef sizes, at::ScalarType dtype,
                   at::Device, std::string_view) {
  return at::empty_symint(sizes, at::TensorOptions(at::kMeta).dtype(dtype));
}

// Every generated library in the process shares the one that the first defines.
const c10::TypedOperatorHandle<decltype(fail)>& no_backward() {
  static const auto op = [] {
    if (!c10::Dispatcher::singleton().findSchema({"opsmith::no_backward", ""})) {
      static torch::Library library(torch::Library::FRAGMENT, "opsmith", std::nullopt,
                                    __FILE__, __LINE__);
      library.def(
          "no_backward(Tensor grad, SymInt[] size, ScalarType dtype, Device device, "
          "str op) -> Tensor");
      library.impl("no_backward", c10::DispatchKey::CompositeExplicitAutograd, &fail);
      library.impl("no_backward", c10::DispatchKey::Meta, &pretend);
    }
    return find<decltype(fail)>("opsmith::no_backward", "");
  }();
  return op;
}

class NoBackward final : public autograd::Node {
 public:
  NoBackward(std::string op, const std::vector<at::Tensor>& inputs)
      : op_(std::move(op)) {
    set_next_edges(autograd::collect_next_edges(inputs));
    for (const at::Tensor& input : inputs) {
      inputs_.push_back(new_empty(input, input.sym_sizes()));
    }
  }

  std::string name() const override { return "NoBackward<" + op_ + ">"; }

  autograd::variable_list apply(autograd::variable_list&& grads) override {
    autograd::variable_list results(inputs_.size());
    const auto grad = std::find_if(grads.begin(), grads.end(),
                                   [](const at::Tensor& g) { return g.defined(); });
    for (size_t i = 0; grad != grads.end() && i < inputs_.size(); ++i) {
      const TensorSpec& input = inputs_[i];
      if (should_compute_output(i)) {
        results[i] =
            no_backward().call(*grad, input.sizes, input.dtype, input.device, op_);
      }
    }
    return results;
  }

 private:
  std::string op_;
  std::vector<TensorSpec> inputs_;
};

// Nodes are held by shared_ptr before torch 2.13, and by intrusive_ptr since.
template <class Pointer = decltype(autograd::Edge::function), class... Arguments>
Pointer make_node(const Arguments&... arguments) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<autograd::Node>>) {
    return Pointer(new NoBackward(arguments...));
  } else {
    return c10::make_intrusive<NoBackward>(arguments...);
  }
}

void continue_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             torch::jit::Stack* stack) {
  // Not below view tracking: a kernel that returns a view makes it with ATen's.
  const at::AutoDispatchBelowAutograd below;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

bool is_differentiable(const at::Tensor& tensor) {
  return tensor.is_floating_point() || tensor.is_complex();
}

void record(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
            torch::jit::Stack* stack, const std::vector<at::Tensor>& inputs) {
  const std::string name = toString(op.operator_name());
  const auto written = written_tensors(op.schema(), *stack);
  for (const at::Tensor& tensor : written) {
    const at::TensorBase& owner = tensor.is_view() ? tensor._base() : tensor;
    TORCH_CHECK(
        !owner.requires_grad() || !owner.is_leaf(), name,
        ": cannot write to a leaf tensor that requires grad, or to a view of one");
  }
  // A view can be rebased only on a node of its own, whose first input it is.
  std::vector<std::pair<at::Tensor, decltype(autograd::Edge::function)>> rebased;
  for (const at::Tensor& tensor : written) {
    if (is_differentiable(tensor)) {
      std::vector<at::Tensor> sources{tensor};
      sources.insert(sources.end(), inputs.begin(), inputs.end());
      rebased.emplace_back(tensor, make_node(name, sources));
    }
  }
  const auto node = make_node(name, inputs);
  std::vector<at::Tensor> given;
  for (const auto& value : torch::jit::last(*stack, op.schema().arguments().size())) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { given.push_back(tensor); });
  }

  continue_below_autograd(op, keys, stack);

  for (const auto& [tensor, own] : rebased) {
    autograd::impl::rebase_history(tensor, {own, own->add_input_metadata(tensor)});
  }
  for (const auto& value : torch::jit::last(*stack, op.schema().returns().size())) {
    for_each_tensor(value, [&](const at::Tensor& result) {
      // An argument that is handed back keeps the history that it has.
      const auto is_result = [&](const at::Tensor& t) { return t.is_same(result); };
      if (is_differentiable(result) && std::ranges::none_of(given, is_result)) {
        autograd::set_history(result, node);
      }
    });
  }
}

void forward(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
             torch::jit::Stack* stack) {
  std::vector<at::Tensor> inputs;
  for (const auto& value : torch::jit::last(*stack, op.schema().arguments().size())) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (!tensor.unsafeGetTensorImpl()->autograd_meta()) {
        return;
      }
      TORCH_CHECK_NOT_IMPLEMENTED(!tensor._fw_grad(/*level=*/0).defined(),
                                  toString(op.operator_name()),
                                  " has no forward-mode derivative");
      if (tensor.requires_grad() && c10::GradMode::is_enabled()) {
        inputs.push_back(tensor);
      }
    });
  }
  if (inputs.empty()) {
    continue_below_autograd(op, keys, stack);
  } else {
    record(op, keys, stack, inputs);
  }
}

}  // namespace

void raise_in_backward(torch::Library& library, const char* name) {
  no_backward();  // Defined now, so that a saved graph that calls it can be loaded.
  library.impl(name, c10::DispatchKey::Autograd,
               torch::CppFunction::makeFromBoxedFunction<&forward>());
}

}  // namespace opsmith
