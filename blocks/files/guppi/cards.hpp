#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/header/value.hpp>
#include <optional>

namespace bifrost::detail::guppi {

/// What the four codes of a 2-bit sample stand for.
inline constexpr std::array<float, 4> two_bit_levels{3.335875F, 1, -1, -3.335875F};

inline constexpr Index card_nbyte = 80;

bool matches(std::string_view first_bytes);

/// The header of one block: cards of 80 characters, up to END.
class Cards {
 public:
  /// Nothing if the file ends first.
  static std::optional<Cards> read(const InputFile& file, Index offset);

  /// With any padding.
  Index nbyte() const { return padded(ncard_ * card_nbyte); }
  /// Rounds a length up as DIRECTIO asks.
  Index padded(Index nbyte) const;

  // Numbers may be quoted. A card that is there but holds no number is an error.
  std::optional<std::string> text(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<Index> integer(std::string_view key) const;
  Index required_integer(std::string_view key) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
  Index ncard_ = 0;
};

std::string format_cards(const std::vector<std::pair<std::string_view, Value>>& cards);

}  // namespace bifrost::detail::guppi
