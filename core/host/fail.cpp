#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {

void throw_error(std::string message) {
  constexpr std::size_t longest_message = 4000;
  constexpr std::size_t kept_at_each_end = 400;
  if (message.size() > longest_message) {
    const auto start_of_character = [&](std::size_t place) {
      while (place > 0 && (message[place] & 0xC0) == 0x80) --place;
      return place;
    };
    const std::size_t first = start_of_character(kept_at_each_end);
    message.replace(first, start_of_character(message.size() - kept_at_each_end) - first, " ... ");
  }
  throw Error(message);
}

}  // namespace bifrost::detail
