// The fast way from Python to an operator.
//
// A function here gets the tuple and the dict of a call as they are, which saves
// copying them. It takes only built-in values and exact tensors, and answers
// NotImplemented to anything else; the Python function then goes through torch.ops.
// Both ways pick the same overload, because a value that is declined for its class
// alone is declined by every overload.
#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/Exceptions.h>

#include <list>

#include "opsmith/abi.h"
#include "opsmith/binding.h"
#include "readers.h"

namespace opsmith {
namespace {

using Stack = std::vector<c10::IValue>;

// Results of other types are left to torch.ops.
bool is_returnable(const c10::Type& type) {
  using enum c10::TypeKind;
  if (type.kind() == OptionalType || type.kind() == ListType) {
    return is_returnable(*type.containedType(0));
  }
  constexpr c10::TypeKind kPlain[] = {TensorType, IntType,  SymIntType,
                                      FloatType,  BoolType, StringType};
  return std::ranges::find(kPlain, type.kind()) != std::end(kPlain);
}

py::object to_python(c10::IValue value) {
  if (value.isTensor()) {
    PyObject* const tensor = THPVariable_Wrap(std::move(value).toTensor());
    return tensor ? py::reinterpret_steal<py::object>(tensor)
                  : throw py::error_already_set();
  }
  if (value.isList()) {
    py::list items;
    for (const c10::IValue& item : value.toListRef()) {
      items.append(to_python(item));
    }
    return items;
  }
  return value.isNone()     ? py::none()
         : value.isBool()   ? py::cast(value.toBool())
         : value.isDouble() ? py::cast(value.toDouble())
         : value.isString() ? py::cast(value.toStringRef())
                            : py::cast(value.toSymInt());
}

class Overload {
 public:
  explicit Overload(c10::OperatorHandle op) : op_(op) {
    const py::object is_keyword = py::module_::import("keyword").attr("iskeyword");
    for (const c10::Argument& argument : op.schema().arguments()) {
      const std::string& name = argument.name();
      parameters_.push_back({py::str(is_keyword(name).cast<bool>() ? name + "_" : name),
                             reader_for(argument), argument.default_value()});
      positional_count_ += !argument.kwarg_only();
    }
  }

  bool is_supported() const {
    const auto has_reader = [](const Parameter& p) { return bool(p.read); };
    const auto returnable = [](const auto& r) { return is_returnable(*r.real_type()); };
    return std::ranges::all_of(parameters_, has_reader) &&
           std::ranges::all_of(op_.schema().returns(), returnable);
  }

  bool bind(PyObject* args, PyObject* kwargs, Stack& stack) const {
    const size_t given = PyTuple_GET_SIZE(args);
    size_t unused = PyDict_GET_SIZE(kwargs);
    if (given > positional_count_ || given + unused > parameters_.size()) {
      return false;
    }
    stack.clear();
    stack.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) {
      PyObject* object = nullptr;
      if (stack.size() < given) {
        object = PyTuple_GET_ITEM(args, stack.size());
      } else if (unused > 0) {
        object = PyDict_GetItem(kwargs, parameter.name.ptr());
        unused -= object != nullptr;
      }
      if (object ? !parameter.read(object, stack) : !parameter.default_value) {
        return false;
      }
      if (!object) {
        stack.push_back(*parameter.default_value);
      }
    }
    return unused == 0;
  }

  py::object call(Stack& stack) const {
    // torch takes the GIL to drop a tensor's last reference from C++, so that waits.
    c10::SmallVector<at::Tensor, 8> kept;
    for (const c10::IValue& argument : stack) {
      if (argument.isTensor()) {
        kept.push_back(argument.toTensor());
      }
    }
    {
      const std::unique_ptr<PyThreadState, decltype(&PyEval_RestoreThread)> without_gil(
          PyEval_SaveThread(), PyEval_RestoreThread);
      op_.callBoxed(stack);
    }
    if (stack.size() < 2) {
      return stack.empty() ? py::none() : to_python(std::move(stack[0]));
    }
    py::tuple results(stack.size());
    for (size_t i = 0; i < stack.size(); ++i) {
      results[i] = to_python(std::move(stack[i]));
    }
    return results;
  }

 private:
  struct Parameter {
    py::str name;
    ObjectReader read;
    std::optional<c10::IValue> default_value;
  };

  c10::OperatorHandle op_;
  std::vector<Parameter> parameters_;
  size_t positional_count_ = 0;
};

// Up to the first that is not supported: a later one must not take its calls.
std::vector<Overload> overloads_of(const Binding& binding) {
  std::vector<Overload> overloads;
  for (const char* name : binding.overloads) {
    const auto op = c10::Dispatcher::singleton().findSchema({binding.op, name});
    if (!op) {
      continue;  // Its `when` does not hold.
    }
    Overload overload(*op);
    if (!overload.is_supported()) {
      break;
    }
    overloads.push_back(std::move(overload));
  }
  return overloads;
}

// In Python's own convention: pybind11's would add a tenth to a small call. `self` is a
// capsule of the overloads.
PyObject* call(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  TORCH_CHECK_TYPE(
      count == 2 && PyTuple_Check(arguments[0]) && PyDict_Check(arguments[1]),
      "expected the tuple and the dict of a call");
  if (!at::impl::torch_function_mode_enabled()) {
    // The memory of the last call's, which the GIL guards.
    static Stack& spare = *new Stack;
    Stack stack = std::move(spare);
    for (const Overload& overload :
         *static_cast<std::vector<Overload>*>(PyCapsule_GetPointer(self, nullptr))) {
      if (overload.bind(arguments[0], arguments[1], stack)) {
        py::object result = overload.call(stack);
        stack.clear();
        spare = std::move(stack);
        return result.release().ptr();
      }
    }
  }
  Py_RETURN_NOTIMPLEMENTED;
  END_HANDLE_TH_ERRORS
}

py::object function_for(const Binding& binding) {
  struct Function {
    std::vector<Overload> overloads;
    PyMethodDef definition;
  };
  // Python keeps pointers to both for as long as it runs.
  static auto* const kept = new std::list<Function>;
  const auto erased = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call));
  kept->push_back(
      {overloads_of(binding), {binding.function, erased, METH_FASTCALL, nullptr}});
  const py::capsule self(&kept->back().overloads);
  PyObject* const function = PyCFunction_New(&kept->back().definition, self.ptr());
  if (!function) {
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::object>(function);
}

c10::SymInt dynamic_size(const at::Tensor& fake, int64_t min, int64_t max) {
  const py::gil_scoped_acquire acquire;
  const py::object context =
      py::module_::import("torch._library.fake_impl")
          .attr("FakeImplCtx")(py::cast(fake).attr("fake_mode"), py::none());
  const py::object bound = max == INT64_MAX ? py::none() : py::cast(max);
  return context.attr("new_dynamic_size")(py::arg("min") = min, py::arg("max") = bound)
      .cast<c10::SymInt>();
}

}  // namespace
}  // namespace opsmith

PYBIND11_MODULE(_C, module) {
  opsmith::make_dynamic_size = opsmith::dynamic_size;
  for (const opsmith::Binding& binding : opsmith::bindings()) {
    module.attr(binding.function) = opsmith::function_for(binding);
  }
}
