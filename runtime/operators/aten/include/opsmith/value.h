// Looks inside the dispatcher's values.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/core/DeviceGuard.h>

#include "opsmith/function.h"

namespace opsmith {

template <class Visit>
void for_each_tensor(const Value& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) {
      visit(value.toTensor());
    }
  } else if (value.isList() || value.isTuple()) {
    const c10::ArrayRef<Value> items =
        value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef();
    for (const Value& item : items) {
      for_each_tensor(item, visit);
    }
  } else if (value.isGenericDict()) {
    for (const auto& item : value.toGenericDict()) {
      for_each_tensor(item.value(), visit);
    }
  }
}

inline Value list_like(const Value& example, Stack items) {
  c10::impl::GenericList list(example.toList().elementType());
  for (Value& item : items) {
    list.push_back(std::move(item));
  }
  return list;
}

inline double to_real(const Value& number) {
  return number.isDouble() ? number.toDouble() : number.toScalar().toDouble();
}

using DeviceGuard = c10::OptionalDeviceGuard;

inline void make_current(DeviceGuard& guard, Device device) {
  guard.reset_device(device);
}

}  // namespace opsmith
