#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/values.hpp>

namespace bifrost::python {
namespace {

constexpr int deepest_nesting = 100;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

Value integer_from(nb::handle object) {
  std::int64_t small = 0;
  std::uint64_t large = 0;
  if (nb::try_cast(object, small)) return small;
  if (nb::try_cast(object, large)) return large;
  detail::fail("{} needs more than 64 bits", nb::repr(object).c_str());
}

Value value_from(nb::handle object, int depth) {
  if (depth > deepest_nesting) detail::fail("it is nested too deeply, or holds itself");
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return integer_from(checked(PyNumber_Long(raw)));
  if (PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  if (PyComplex_Check(raw))
    return Value::List{PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)};
  if (PyUnicode_Check(raw) || PyBytes_Check(raw) || nb::hasattr(object, "__fspath__"))
    return to_text(object);
  if (PyDict_Check(raw)) {
    Value::Map map;
    for (const auto& [key, item] : nb::borrow<nb::dict>(object)) {
      const std::string name = to_text(nb::str(key));
      const auto convert = [&, item = item] { return value_from(item, depth + 1); };
      map[name] = depth == 0 ? detail::concerning(fmt::format("'{}'", name), convert) : convert();
    }
    return map;
  }
  if (PyList_Check(raw) || PyTuple_Check(raw) || PyRange_Check(raw)) {
    Value::List list;
    for (const nb::handle item : object) list.push_back(value_from(item, depth + 1));
    return list;
  }
  for (const char* method : {"_as_text", "tolist"}) {
    if (!PyType_Check(raw) && nb::hasattr(object, method))
      return value_from(object.attr(method)(), depth + 1);
  }
  if (nb::hasattr(object, "as_integer_ratio") && !PyType_Check(raw)) return PyFloat_AsDouble(raw);
  detail::fail("a {} is neither a number, a string, a list nor a dictionary",
               Py_TYPE(raw)->tp_name);
}

}  // namespace

Value to_value(nb::handle object) { return value_from(object, 0); }

std::string to_text(nb::handle object) {
  nb::object plain = checked(PyOS_FSPath(object.ptr()));
  if (PyUnicode_Check(plain.ptr()))
    plain = checked(PyUnicode_AsEncodedString(plain.ptr(), "utf-8", "surrogateescape"));
  const auto bytes = nb::borrow<nb::bytes>(plain);
  return {bytes.c_str(), bytes.size()};
}

nb::str from_text(std::string_view text) {
  return nb::borrow<nb::str>(checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape")));
}

nb::object from_value(const Value& value) {
  if (value.is_null()) return nb::none();
  if (value.is_bool()) return nb::bool_(value.as_bool());
  if (value.is_integer())
    return value.as_number() < 0 ? nb::int_(value.as_integer()) : nb::int_(value.as_unsigned());
  if (value.is_number()) return nb::float_(value.as_number());
  if (value.is_text()) return from_text(value.as_text());
  if (value.is_map()) return from_map(value.as_map());
  nb::list list;
  for (const Value& item : value.as_list()) list.append(from_value(item));
  return list;
}

Dict from_map(const Value::Map& map) {
  Dict dict;
  for (const auto& [key, item] : map) dict[from_text(key)] = from_value(item);
  return dict;
}

Shape to_shape(const std::vector<Index>& lengths) {
  Shape shape;
  for (const Index length : lengths) shape.push_back(length);
  return shape;
}

}  // namespace bifrost::python
