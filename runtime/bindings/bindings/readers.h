// Reads Python objects into the dispatcher's values, by schema type.
#pragma once

#include <ATen/core/function_schema.h>
#include <torch/csrc/Layout.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

#include <functional>

namespace opsmith {

// Pushes the value and returns true, or declines.
using ObjectReader = std::function<bool(py::handle, std::vector<c10::IValue>&)>;

namespace detail {

using c10::IValue;
using c10::TypeKind;

// For the types whose pybind11 casters torch has made strict.
template <class T>
std::optional<IValue> exact(py::handle object) {
  py::detail::make_caster<T> caster;
  return caster.load(object, false)
             ? std::optional<IValue>(static_cast<T&&>(std::move(caster)))
             : std::nullopt;
}

template <class T>
T unless_failed(T value) {
  if (value == -1 && PyErr_Occurred()) {
    throw py::error_already_set();
  }
  return value;
}

inline std::optional<int64_t> integer(py::handle object) {
  if (!PyLong_Check(object.ptr())) {
    return std::nullopt;
  }
  return unless_failed<int64_t>(PyLong_AsLongLong(object.ptr()));
}

inline std::optional<double> real(py::handle object) {
  if (!PyFloat_Check(object.ptr()) && !PyLong_Check(object.ptr())) {
    return std::nullopt;
  }
  return unless_failed(PyFloat_AsDouble(object.ptr()));
}

inline std::optional<IValue> complex(py::handle object) {
  if (!PyComplex_Check(object.ptr()) && !real(object)) {
    return std::nullopt;
  }
  const Py_complex value = PyComplex_AsCComplex(object.ptr());
  return c10::complex<double>(value.real, value.imag);
}

inline std::optional<IValue> truth(py::handle object) {
  return PyBool_Check(object.ptr()) ? std::optional<IValue>(object.ptr() == Py_True)
                                    : std::nullopt;
}

inline std::optional<IValue> number(py::handle object) {
  if (PyBool_Check(object.ptr())) {
    return truth(object);
  }
  if (const std::optional<int64_t> whole = integer(object)) {
    return *whole;
  }
  if (const std::optional<double> fraction = real(object)) {
    return *fraction;
  }
  return complex(object);
}

inline std::optional<IValue> text(py::handle object) {
  return PyUnicode_Check(object.ptr()) ? exact<std::string>(object) : std::nullopt;
}

inline std::optional<IValue> device(py::handle object) {
  if (PyUnicode_Check(object.ptr())) {
    return exact<at::Device>(py::module_::import("torch").attr("device")(object));
  }
  return exact<at::Device>(object);
}

inline std::optional<IValue> layout(py::handle object) {
  if (!THPLayout_Check(object.ptr())) {
    return std::nullopt;
  }
  return reinterpret_cast<THPLayout*>(object.ptr())->layout;
}

inline std::optional<IValue> qscheme(py::handle object) {
  const py::module_ torch = py::module_::import("torch");
  for (int number = 0; number < c10::COMPILE_TIME_NUM_QSCHEMES; ++number) {
    const auto scheme = static_cast<at::QScheme>(number);
    if (object.is(torch.attr(toString(scheme).c_str()))) {
      return scheme;
    }
  }
  return std::nullopt;
}

template <class Read>
ObjectReader pushing(Read read) {
  return [read](py::handle object, std::vector<IValue>& values) {
    auto value = read(object);
    if (value) {
      values.emplace_back(*std::move(value));
    }
    return value.has_value();
  };
}

inline ObjectReader tensor_reader() {
  // Any other subclass may override __torch_function__. The classes never go away.
  const py::module_ torch = py::module_::import("torch");
  const py::handle tensor = torch.attr("Tensor");
  const py::handle parameter = torch.attr("nn").attr("Parameter");
  return [=](py::handle object, std::vector<IValue>& values) {
    const py::handle type = py::type::handle_of(object);
    return (type.is(tensor) || type.is(parameter)) &&
           (values.emplace_back(THPVariable_Unpack(object.ptr())), true);
  };
}

inline bool is_sequence(py::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// With a `size`, one item may stand for all.
inline ObjectReader list_reader(ObjectReader read_item, c10::TypePtr item_type,
                                int32_t size) {
  return pushing([=](py::handle object) -> std::optional<IValue> {
    std::vector<IValue> items;
    if (is_sequence(object)) {
      for (const py::handle item : py::reinterpret_borrow<py::iterable>(object)) {
        if (!read_item(item, items)) {
          return std::nullopt;
        }
      }
    } else if (size > 0 && read_item(object, items)) {
      items.resize(size, IValue(items[0]));
    } else {
      return std::nullopt;
    }
    c10::impl::GenericList list(item_type);
    list.reserve(items.size());
    for (IValue& item : items) {
      list.push_back(std::move(item));
    }
    return list;
  });
}

inline ObjectReader tuple_reader(std::vector<ObjectReader> readers) {
  return pushing([=](py::handle object) -> std::optional<IValue> {
    if (!is_sequence(object) || py::len(object) != readers.size()) {
      return std::nullopt;
    }
    std::vector<IValue> items;
    for (size_t i = 0; i < readers.size(); ++i) {
      if (!readers[i](PySequence_Fast_GET_ITEM(object.ptr(), i), items)) {
        return std::nullopt;
      }
    }
    return c10::ivalue::Tuple::create(std::move(items));
  });
}

inline ObjectReader dict_reader(ObjectReader read_key, ObjectReader read_value,
                                const c10::Type& type) {
  return pushing([=, keys = type.containedType(0), values = type.containedType(1)](
                     py::handle object) -> std::optional<IValue> {
    if (!PyDict_Check(object.ptr())) {
      return std::nullopt;
    }
    c10::impl::GenericDict dict(keys, values);
    for (const auto& [key, value] : py::reinterpret_borrow<py::dict>(object)) {
      std::vector<IValue> pair;
      if (!read_key(key, pair) || !read_value(value, pair)) {
        return std::nullopt;
      }
      dict.insert(std::move(pair[0]), std::move(pair[1]));
    }
    return dict;
  });
}

// `type` is the schema's own; `stored` is what the dispatcher knows it as.
inline ObjectReader reader_for(const c10::Type& type, const c10::Type& stored,
                               int32_t size) {
  std::vector<ObjectReader> inner;
  const bool is_optional = type.kind() == TypeKind::OptionalType;
  for (size_t i = 0; i < (is_optional ? 1 : type.containedTypeSize()); ++i) {
    inner.push_back(reader_for(*type.containedType(i), *stored.containedType(i),
                               is_optional ? size : 0));
    if (!inner.back()) {
      return nullptr;
    }
  }
  switch (type.kind()) {
    case TypeKind::OptionalType:
      return [read = inner[0]](py::handle object, std::vector<IValue>& values) {
        return object.is_none() ? (values.emplace_back(), true) : read(object, values);
      };
    case TypeKind::ListType:
      return list_reader(inner[0], stored.containedType(0), size);
    case TypeKind::TupleType:
      return tuple_reader(inner);
    case TypeKind::DictType:
      return dict_reader(inner[0], inner[1], stored);
    case TypeKind::TensorType:
      return tensor_reader();
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      return pushing([](py::handle object) { return integer(object); });
    case TypeKind::FloatType:
      return pushing([](py::handle object) { return real(object); });
    case TypeKind::BoolType:
    case TypeKind::SymBoolType:
      return pushing(truth);
    case TypeKind::ComplexType:
      return pushing(complex);
    case TypeKind::NumberType:
      return pushing(number);
    case TypeKind::StringType:
      return pushing(text);
    case TypeKind::DeviceObjType:
      return pushing(device);
    case TypeKind::LayoutType:
      return pushing(layout);
    case TypeKind::QSchemeType:
      return pushing(qscheme);
    case TypeKind::ScalarTypeType:
      return pushing(exact<at::ScalarType>);
    case TypeKind::MemoryFormatType:
      return pushing(exact<at::MemoryFormat>);
    case TypeKind::GeneratorType:
      return pushing(exact<at::Generator>);
    case TypeKind::StorageType:
      return pushing(exact<at::Storage>);
    case TypeKind::StreamObjType:
      return pushing(exact<at::Stream>);
    default:
      return nullptr;
  }
}

}  // namespace detail

// Takes only built-in values and exact tensors. Empty for a type that has no reader.
inline ObjectReader reader_for(const c10::Argument& argument) {
  return detail::reader_for(*argument.real_type(), *argument.type(),
                            argument.N().value_or(0));
}

}  // namespace opsmith
