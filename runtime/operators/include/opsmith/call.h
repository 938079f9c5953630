// One call of a form: its arguments, at the top of the dispatcher's stack.
#pragma once

#include "opsmith/dispatcher.h"
#include "opsmith/output.h"
#include "opsmith/value.h"

namespace opsmith {

using Values = SmallVector<Value, 4>;

class Call {
 public:
  // Checks the devices, and makes one current until the call ends.
  Call(const Entry& entry, Stack& stack);

  const char* op() const { return form_.name.c_str(); }
  Value& operator[](size_t position) const { return stack_[first_ + position]; }

  // Calls `visit(position, tensor)`.
  template <class Visit>
  void for_each_tensor(const Visit& visit) const {
    for (size_t i = 0; i < form_.signature.arguments.size(); ++i) {
      opsmith::for_each_tensor((*this)[i], [&](const Tensor& t) { visit(i, t); });
    }
  }

  // Each tensor of the arguments that the results go to.
  Destinations destinations() const;

  // Ends the call. `fresh` has the results that are not an argument handed back.
  void finish(Values&& fresh);
  // The same, for results that a kernel has pushed.
  void finish();

 private:
  void check_same_device() const;
  void guard_device();

  const Form& form_;
  Stack& stack_;
  size_t first_;
  DeviceGuard guard_;
};

}  // namespace opsmith
