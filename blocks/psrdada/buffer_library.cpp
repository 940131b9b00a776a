#include <bifrost/blocks/psrdada/buffer_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <charconv>

namespace bifrost::detail::psrdada {

const Library& library() {
  static const auto* table = static_cast<const Library*>(
      load_module({"psrdada", "PSRDADA", "it from its source, set PSRHOME to its prefix,"}));
  return *table;
}

std::uint32_t parse_key(std::string_view text) {
  const std::string_view digits =
      text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0);
  const char* first = digits.data();
  const char* end = first + digits.size();
  std::uint32_t key = 0;
  if (std::from_chars(first, end, key, 16) != std::from_chars_result{end, {}} || key == 0)
    fail("buffer_key is '{}', but must be a hexadecimal number other than 0, such as dada", text);
  return key;
}

}  // namespace bifrost::detail::psrdada
