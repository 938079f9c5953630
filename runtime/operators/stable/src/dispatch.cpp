// Registers and calls the forms through torch's C interface.
#include <deque>

#include "opsmith/dispatcher.h"
#include "opsmith/entry_points.h"
#include "opsmith/value.h"

namespace opsmith {
namespace {

using torch::stable::detail::from, torch::stable::detail::to;

// Moves values of one schema type on and off torch's stack. Containers are walked here
// because torch's own conversions leak each string, and cannot take a list of bools.
struct Converter {
  explicit Converter(std::string_view type);

  Value read(StableIValue boxed) const { return reader(*this, boxed); }
  StableIValue write(const Value& value) const { return writer(*this, value); }

  Value (*reader)(const Converter&, StableIValue) = nullptr;
  StableIValue (*writer)(const Converter&, const Value&) = nullptr;
  // Of a list or an optional.
  std::unique_ptr<Converter> item;

 private:
  template <class T>
  void convert_as() {
    reader = [](const Converter&, StableIValue boxed) { return Value(to<T>(boxed)); };
    writer = [](const Converter&, const Value& value) { return from(value.as<T>()); };
  }
};

Value read_optional(const Converter& converter, StableIValue boxed) {
  const auto item = to<std::optional<StableIValue>>(boxed);
  return item ? converter.item->read(*item) : Value();
}

StableIValue write_optional(const Converter& converter, const Value& value) {
  return from(value.isNone() ? std::nullopt
                             : std::optional(converter.item->write(value)));
}

Value read_list(const Converter& converter, StableIValue boxed) {
  Value::List items;
  for (const StableIValue item : to<std::vector<StableIValue>>(boxed)) {
    items.push_back(converter.item->read(item));
  }
  return items;
}

StableIValue write_list(const Converter& converter, const Value& value) {
  std::vector<StableIValue> items;
  for (const Value& item : value.toListRef()) {
    items.push_back(converter.item->write(item));
  }
  return from(items);
}

Value read_string(const Converter&, StableIValue boxed) {
  const auto handle = to<StringHandle>(boxed);
  const char* data = nullptr;
  size_t length = 0;
  TORCH_ERROR_CODE_CHECK(torch_string_c_str(handle, &data));
  TORCH_ERROR_CODE_CHECK(torch_string_length(handle, &length));
  std::string text(data, length);
  TORCH_ERROR_CODE_CHECK(torch_delete_string(handle));
  return text;
}

Converter::Converter(std::string_view type) {
  if (type.ends_with('?')) {
    item = std::make_unique<Converter>(type.substr(0, type.size() - 1));
    reader = read_optional;
    writer = write_optional;
  } else if (type.ends_with(']')) {
    item = std::make_unique<Converter>(type.substr(0, type.rfind('[')));
    reader = read_list;
    writer = write_list;
  } else if (type == "str") {
    convert_as<std::string>();
    reader = read_string;
  } else if (type == "Tensor") {
    convert_as<Tensor>();
  } else if (type == "float") {
    convert_as<double>();
  } else if (type == "bool") {
    convert_as<bool>();
  } else if (type == "ScalarType") {
    convert_as<ScalarType>();
  } else if (type == "Layout") {
    convert_as<Layout>();
  } else if (type == "MemoryFormat") {
    convert_as<MemoryFormat>();
  } else if (type == "Device") {
    convert_as<Device>();
  } else {
    convert_as<int64_t>();
  }
}

struct Handle {
  std::string name;
  std::vector<Converter> arguments;
  std::vector<Converter> results;
};

const Handle& handle_of(const Form& form) {
  return *static_cast<const Handle*>(form.handle);
}

const Handle* make_handle(const std::string& name_space, const Signature& signature) {
  auto* const handle = new Handle{name_space + "::" + signature.name, {}, {}};
  for (const Parameter& argument : signature.arguments) {
    handle->arguments.emplace_back(argument.type);
  }
  for (const Parameter& result : signature.results) {
    handle->results.emplace_back(result.type);
  }
  return handle;
}

void push_all(const std::vector<Converter>& converters, const StableIValue* boxed,
              Stack& stack) {
  for (const Converter& converter : converters) {
    stack.push_back(converter.read(*boxed++));
  }
}

void pop_all(const std::vector<Converter>& converters, Stack& stack,
             StableIValue* boxed) {
  const auto first = stack.end() - converters.size();
  for (size_t i = 0; i < converters.size(); ++i) {
    boxed[i] = converters[i].write(first[i]);
  }
  stack.erase(first, stack.end());
}

// By the index of their entry points.
std::deque<Entry>& entries() {
  static auto* const all = new std::deque<Entry>;
  return *all;
}

// The C interface drops an exception's message, so each kernel leaves its own here.
thread_local std::string last_error;

#define OPSMITH_NAME(name) #name,
constexpr const char* kKeyNames[] = {OPSMITH_STABLE_KEYS(OPSMITH_NAME)};
#undef OPSMITH_NAME

}  // namespace

void enter(size_t index, StableIValue* boxed) {
  const Entry& entry = entries()[index];
  const Handle& handle = handle_of(*entry.form);
  try {
    Stack stack;
    stack.reserve(handle.arguments.size() + handle.results.size());
    push_all(handle.arguments, boxed, stack);
    entry.run(entry, stack);
    pop_all(handle.results, stack, boxed);
  } catch (const std::exception& error) {
    last_error = error.what();
    throw;
  }
}

void dispatch(const Form& form, Stack& stack) {
  const Handle& handle = handle_of(form);
  std::vector<StableIValue> boxed(handle.arguments.size() + handle.results.size());
  pop_all(handle.arguments, stack, boxed.data());
  last_error.clear();
  const AOTITorchError error =
      torch_call_dispatcher(handle.name.c_str(), form.signature.overload.c_str(),
                            boxed.data(), TORCH_ABI_VERSION);
  OPSMITH_CHECK(
      error == AOTI_TORCH_SUCCESS,
      last_error.empty() ? str("the call of ", form.name, " failed") : last_error);
  push_all(handle.results, boxed.data(), stack);
}

Role role_of(Key key) {
  return key == Key::CPU    ? Role::kCpu
         : key == Key::Meta ? Role::kMeta
         : key == Key::CompositeImplicitAutograd ||
                 key == Key::CompositeExplicitAutograd
             ? Role::kComposite
             : Role::kAccelerator;
}

Key plain_twin(Key key) { return key; }

// No C++ can see symbolic sizes here, so a rule's fake is in Python.
std::vector<Key> fake_keys(const Function& meta, const std::vector<Entry>&) {
  return meta.is_rule ? std::vector<Key>() : std::vector{Key::Meta};
}

void register_forms(const Library& library) {
  const std::string name_space = registered_namespace(library.name_space);
  for (Form* const form : library.forms) {
    form->handle = make_handle(name_space, form->signature);
    TorchLibraryHandle kept = nullptr;
    TORCH_ERROR_CODE_CHECK(aoti_torch_library_init_fragment(
        name_space.c_str(), library.file, library.line, &kept));
    TORCH_ERROR_CODE_CHECK(aoti_torch_library_def(kept, form->schema));
    for (const Entry& entry : entries_of(*form)) {
      if (entry.is_left_out()) {
        continue;
      }
      const EntryPoint entry_point = library_entry_points()[entries().size()];
      entries().push_back(entry);
      TORCH_ERROR_CODE_CHECK(aoti_torch_library_init_impl(
          name_space.c_str(), kKeyNames[static_cast<int>(entry.key)], library.file,
          library.line, &kept));
      TORCH_ERROR_CODE_CHECK(torch_library_impl(
          kept, form->signature.local_name.c_str(), entry_point, TORCH_ABI_VERSION));
    }
  }
}

}  // namespace opsmith
