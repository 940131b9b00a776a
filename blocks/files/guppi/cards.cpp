#include <bifrost/blocks/files/guppi/cards.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::guppi {
namespace {

constexpr Index key_nbyte = 8;
constexpr Index most_cards = 2560;
constexpr Index direct_io_nbyte = 512;

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

std::string card_value(std::string_view field) {
  field = trim(field);
  if (!field.starts_with('\'')) return std::string(trim(field.substr(0, field.find('/'))));
  std::string value;
  for (std::size_t i = 1; i < field.size(); ++i) {
    if (field[i] == '\'' && (++i == field.size() || field[i] != '\'')) break;
    value += field[i];
  }
  return std::string(trim(value));
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t room = 67;
  std::string inside;
  for (const char c : text) {
    if (inside.size() >= room) break;
    inside.append(c == '\'' ? 2 : 1, is_printable(c) ? c : '?');
  }
  return fmt::format("'{:<8}'", inside);
}

}  // namespace

bool matches(std::string_view first_bytes) {
  if (first_bytes.size() < card_nbyte) return false;
  const std::string_view card = first_bytes.substr(0, card_nbyte);
  // FITS has such cards too.
  return card[0] != ' ' && card[key_nbyte] == '=' && std::ranges::all_of(card, is_printable) &&
         !card.starts_with("SIMPLE  =");
}

std::optional<Cards> Cards::read(const InputFile& file, Index offset) {
  constexpr Index cards_per_read = 128;
  Cards cards;
  while (cards.ncard_ < most_cards) {
    const std::string text =
        file.read_text(offset + cards.ncard_ * card_nbyte, cards_per_read * card_nbyte);
    if (text.size() < card_nbyte) return std::nullopt;
    for (std::string_view rest = text; rest.size() >= card_nbyte; rest.remove_prefix(card_nbyte)) {
      const std::string_view key = trim(rest.substr(0, key_nbyte));
      if (!std::ranges::all_of(rest.substr(0, key_nbyte), is_printable)) {
        fail(
            "there is no header card at byte {}: the file is damaged, or BLOCSIZE or DIRECTIO is "
            "wrong",
            offset + cards.ncard_ * card_nbyte);
      }
      ++cards.ncard_;
      if (key == "END") return cards;
      if (rest[key_nbyte] == '=') {
        cards.values_.emplace(key,
                              card_value(rest.substr(key_nbyte + 1, card_nbyte - key_nbyte - 1)));
      }
    }
  }
  fail("the header at byte {} has no END in {} cards", offset, most_cards);
}

Index Cards::padded(Index nbyte) const {
  return round_up(nbyte, integer("DIRECTIO").value_or(0) != 0 ? direct_io_nbyte : 1);
}

std::optional<std::string> Cards::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() || found->second.empty() ? std::nullopt
                                                         : std::optional(found->second);
}

std::optional<double> Cards::number(std::string_view key) const {
  const auto spelling = text(key);
  if (!spelling) return std::nullopt;
  if (const auto value = parse_number(*spelling)) return value;
  fail("the header's {} is '{}', which is not a number", key, *spelling);
}

std::optional<Index> Cards::integer(std::string_view key) const {
  const auto spelling = text(key);
  if (!spelling) return std::nullopt;
  if (const auto value = parse_integer(*spelling)) return value;
  fail("the header's {} is '{}', which is not an integer", key, *spelling);
}

Index Cards::required_integer(std::string_view key) const {
  if (const auto value = integer(key)) return *value;
  fail("the header has no {}", key);
}

std::string format_cards(const std::vector<std::pair<std::string_view, Value>>& cards) {
  std::string text;
  for (const auto& [key, value] : cards) {
    if (value.is_null()) continue;
    const std::string spelling =
        value.is_text() ? in_quotes(value.as_text()) : fmt::format("{:>20}", value.to_json());
    text += fmt::format("{:<8}= {:<70.70}", key, spelling);
  }
  return text + fmt::format("{:<80}", "END");
}

}  // namespace bifrost::detail::guppi
