#pragma once

#include <bifrost/core/header/header.hpp>

// The text header of a DADA file, and what its standard keys say of a stream.

namespace bifrost::detail::dada {

inline constexpr Index usual_header_nbyte = 4096;
/// Ours: the stream's whole header as JSON, and the length of a fine_time that was merged away.
inline constexpr std::string_view own_header_key = "BIFROST_HEADER";
inline constexpr std::string_view fine_nsample_key = "BIFROST_NSAMPLE";

using KeyList = std::vector<std::pair<std::string, std::string>>;

/// A key and a value on each line. The first of two with one key counts.
class Keys {
 public:
  explicit Keys(std::string_view text);

  const std::map<std::string, std::string, std::less<>>& all() const { return values_; }
  /// Empty if it is absent or "unset".
  std::string text(std::string_view key) const;
  // These throw if the value is something else.
  std::optional<Rational> number(std::string_view key) const;
  std::optional<Index> integer(std::string_view key, Index least) const;
  /// Hours or degrees, from "12:34:56.7".
  std::optional<double> angle(std::string_view key) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

/// For a header whose frame axis is first.
KeyList standard_keys(const Header& header);

/// One word, with nothing that ends a value or starts a comment.
std::string own_header_value(const Header& header);

}  // namespace bifrost::detail::dada
