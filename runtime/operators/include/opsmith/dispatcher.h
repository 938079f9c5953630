// Between the forms and torch's dispatcher. Each ABI has the functions declared here.
#pragma once

#include "opsmith/library.h"

namespace opsmith {

// What the kernels at a dispatch key are for.
enum class Role {
  kCpu,
  kMeta,
  kAccelerator,
  kComposite,
  kAutograd,
  kTransform,  // Autocast, vmap and the other layers that pass a call on.
};

inline bool is_backend(Role role) { return role <= Role::kAccelerator; }

// What runs when a call of `form` reaches `key`.
struct Entry {
  const Form* form;
  Key key;
  Role role;
  // Replaces the arguments at the top of the stack with the results.
  void (*run)(const Entry& entry, Stack& stack);
  // Null for a fake, and for a form that calls another.
  const Function* kernel = nullptr;

  bool is_fake() const { return !kernel && !form->source; }
  bool is_left_out() const { return kernel && !*kernel; }
};

void run_structured(const Entry& entry, Stack& stack);
void run_unstructured(const Entry& entry, Stack& stack);
void run_fake(const Entry& entry, Stack& stack);
void run_derived(const Entry& entry, Stack& stack);

// Those that `form` has, kernels that are left out among them.
std::vector<Entry> entries_of(const Form& form);

// The dispatcher's name for one of the library's namespaces.
OPSMITH_HIDDEN std::string registered_namespace(std::string_view name_space);

Role role_of(Key key);

// `X` for `QuantizedX`, and any other key as it is.
Key plain_twin(Key key);

// The keys at which `meta` is the fake of `kernels`.
std::vector<Key> fake_keys(const Function& meta, const std::vector<Entry>& kernels);

OPSMITH_HIDDEN void register_forms(const Library& library);

// Replaces the arguments at the top of the stack with the results.
OPSMITH_HIDDEN void dispatch(const Form& form, Stack& stack);

}  // namespace opsmith
