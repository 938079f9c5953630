#include "opsmith/call.h"

#include "opsmith/tensors.h"

namespace opsmith {

const Tensor& Invocation::tensor(size_t index) const {
  return arguments[index]->toTensor();
}

int64_t Invocation::integer(size_t index) const { return arguments[index]->toInt(); }
double Invocation::real(size_t index) const { return to_real(*arguments[index]); }

Request::Request(const Form& form) : form_(form) {
  stack_.reserve(form.signature.arguments.size());
}

Request::~Request() = default;
void Request::send() { dispatch(form_, stack_); }
const Value& Request::result(size_t index) const { return stack_[index]; }

Call::Call(const Entry& entry, Stack& stack)
    : form_(*entry.form),
      stack_(stack),
      first_(stack.size() - form_.signature.arguments.size()) {
  // A call reaches a CPU key only if every tensor is there, or if its options say so.
  // Unstructured composites leave both jobs to the operators that they call.
  const bool may_differ = entry.role == Role::kCpu
                              ? form_.is_factory
                              : is_backend(entry.role) || form_.structure;
  if (may_differ && form_.checks_device) {
    check_same_device();
  }
  if (may_differ && form_.guards_device && entry.role >= Role::kAccelerator) {
    guard_device();
  }
}

void Call::check_same_device() const {
  const Tensor* first = nullptr;
  size_t first_position = 0;
  for_each_tensor([&](size_t position, const Tensor& tensor) {
    if (!first) {
      first = &tensor;
      first_position = position;
    }
    OPSMITH_CHECK(tensor.device() == first->device(), op(),
                  ": expected all tensors to be on the same device, but ",
                  form_.signature.arguments[first_position].name, " is on ",
                  device_name(first->device()), " and ",
                  form_.signature.arguments[position].name, " is on ",
                  device_name(tensor.device()));
  });
}

// The one that a factory is asked for, or else the first that is not the CPU.
void Call::guard_device() {
  std::optional<Device> device;
  const auto asked =
      form_.is_factory ? form_.signature.position("device") : std::nullopt;
  if (asked && (*this)[*asked].isDevice()) {
    device = (*this)[*asked].toDevice();
  }
  for_each_tensor([&](size_t, const Tensor& tensor) {
    if (!device && !tensor.is_cpu()) {
      device = tensor.device();
    }
  });
  if (device && !device->is_cpu()) {
    make_current(guard_, *device);
  }
}

Destinations Call::destinations() const {
  Destinations found;
  for (const size_t at : form_.destinations) {
    const size_t count = (*this)[at].isTensor() ? 1 : (*this)[at].toListRef().size();
    const size_t wanted = found.size() + count;
    const Parameter& argument = form_.signature.arguments[at];
    opsmith::for_each_tensor((*this)[at], [&](const Tensor& tensor) {
      found.emplace_back(op(), argument, tensor, form_.write);
    });
    OPSMITH_CHECK(found.size() == wanted, op(), ": ", argument.name, " is undefined");
  }
  return found;
}

void Call::finish(Values&& fresh) {
  auto next = fresh.begin();
  for (const Parameter& result : form_.signature.results) {
    if (result.argument) {
      next = fresh.insert(next, (*this)[*result.argument]);
    }
    ++next;
  }
  stack_.erase(stack_.begin() + first_, stack_.end());
  for (Value& result : fresh) {
    stack_.push_back(std::move(result));
  }
}

void Call::finish() {
  const auto arguments = stack_.begin() + first_;
  stack_.erase(arguments, arguments + form_.signature.arguments.size());
}

}  // namespace opsmith
