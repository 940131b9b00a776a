#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::hdf5 {
namespace {

std::vector<std::string> read_texts(hid_t attribute, hid_t type, std::size_t count) {
  std::vector<std::string> texts;
  const auto add = [&](std::string_view text) {
    texts.emplace_back(trim(text.substr(0, text.find('\0'))));
  };
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> allocated(count);
    checked(H5Aread(attribute, type, static_cast<void*>(allocated.data())));
    for (char* text : allocated) {
      add(text == nullptr ? "" : text);
      H5free_memory(text);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(type);
  std::string bytes(count * width, '\0');
  checked(H5Aread(attribute, type, bytes.data()));
  for (std::size_t i = 0; i < count; ++i) add(std::string_view(bytes).substr(i * width, width));
  return texts;
}

Value read_attribute(hid_t attribute, bool joins_texts) {
  constexpr std::size_t longest_text = 1 << 16;
  constexpr hssize_t most_texts = 16;
  const Handle type(H5Aget_type(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)));
  if (H5Tget_class(type) == H5T_STRING && H5Tget_size(type) <= longest_text && count >= 1 &&
      count <= (joins_texts ? most_texts : 1))
    return join(read_texts(attribute, type, count));
  if (count != 1) return {};
  const auto number = [&](hid_t as, auto value) {
    checked(H5Aread(attribute, as, &value));
    return Value(value);
  };
  if (H5Tget_class(type) == H5T_INTEGER) return number(H5T_NATIVE_INT64, std::int64_t{});
  return H5Tget_class(type) == H5T_FLOAT ? number(H5T_NATIVE_DOUBLE, 0.0) : Value();
}

}  // namespace

Value::Map read_attributes(hid_t object, bool joins_texts) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
  Value::Map attributes;
  for (const std::string& name : names)
    attributes[name] =
        read_attribute(Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT)), joins_texts);
  return attributes;
}

}  // namespace bifrost::detail::hdf5
