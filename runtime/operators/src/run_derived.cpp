// Runs a form that calls another.
#include "opsmith/call.h"
#include "opsmith/tensors.h"

namespace opsmith {
namespace {

// An argument that an `out=` form has dropped, taken from its output.
Value option_of(std::string_view name, const Value& out) {
  const Tensor& tensor =
      out.isTensor() ? out.toTensor() : out.toListRef().at(0).toTensor();
  return name == "dtype"    ? Value(tensor.scalar_type())
         : name == "layout" ? Value(tensor.layout())
         : name == "device" ? Value(tensor.device())
                            : Value();
}

Value copy_of(const Value& value) {
  if (value.isTensor()) {
    return opsmith::copy_of(value.toTensor());
  }
  Stack copies;
  for (const Value& item : value.toListRef()) {
    copies.push_back(copy_of(item));
  }
  return list_like(value, std::move(copies));
}

// Checks every destination before it writes to any.
void deliver(const Form& form, const Call& call, const Destinations& destinations,
             const Stack& values) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < form.destinations.size(); ++i) {
    if (values[i].isTensor()) {
      tensors.push_back(values[i].toTensor());
      continue;
    }
    const size_t at = form.destinations[i], count = call[at].toListRef().size();
    OPSMITH_CHECK(values[i].toListRef().size() == count, call.op(), ": the result has ",
                  values[i].toListRef().size(), " tensors, but ",
                  form.signature.arguments[at].name, " has ", count);
    for (const Value& item : values[i].toListRef()) {
      tensors.push_back(item.toTensor());
    }
  }
  // An undefined result is one that the operator was told not to compute.
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined()) {
      destinations[i].check(spec_of(tensors[i]));
      destinations[i].check_quantizer(tensors[i]);
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined()) {
      destinations[i].copy_from(tensors[i]);
    }
  }
}

}  // namespace

void run_derived(const Entry& entry, Stack& stack) {
  const Form &form = *entry.form, &source = find_form(form.source);
  if (form.is_former_name) {
    return dispatch(source, stack);
  }
  Call call(entry, stack);
  const Destinations destinations = call.destinations();
  if (form.destinations.size() > 1) {
    check_distinct(destinations);
  }

  Stack passed, copies, copies_not_returned;
  for (const Parameter& wanted : source.signature.arguments) {
    const std::optional<size_t> at = form.signature.position(wanted.name);
    if (!at) {
      passed.push_back(option_of(wanted.name, call[form.destinations[0]]));
    } else if (wanted.is_written && !form.signature.arguments[*at].is_written) {
      copies.push_back(copy_of(call[*at]));
      if (!std::ranges::count(source.signature.results, std::optional(passed.size()),
                              &Parameter::argument)) {
        copies_not_returned.push_back(copies.back());
      }
      passed.push_back(copies.back());
    } else {
      passed.push_back(call[*at]);
    }
  }
  dispatch(source, passed);

  Values fresh;
  if (form.write == Write::kNew) {
    fresh.insert(fresh.end(), passed.begin(), passed.end());
    fresh.insert(fresh.end(), copies_not_returned.begin(), copies_not_returned.end());
  } else {
    deliver(form, call, destinations, copies.empty() ? passed : copies);
  }
  call.finish(std::move(fresh));
}

}  // namespace opsmith
