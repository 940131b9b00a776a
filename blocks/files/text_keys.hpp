#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/header/value.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace bifrost::detail {

/// The entries of a header that is text.
class TextKeys {
 public:
  /// Of two with one key, the first counts. An empty value counts as none.
  void add(std::string_view key, std::string_view value) {
    if (!value.empty()) values_.emplace(key, value);
  }

  const std::map<std::string, std::string, std::less<>>& all() const { return values_; }
  /// Empty if it is absent.
  std::string text(std::string_view key) const;
  // These throw if the value is something else.
  std::optional<Rational> number(std::string_view key) const;
  std::optional<Index> integer(std::string_view key, Index least) const;
  Index required_integer(std::string_view key, Index least) const;

  /// The standard keys of a stream, from RA, DEC, TELESCOPE and the like.
  Value::Map observation(std::string_view source, std::string_view telescope,
                         std::string_view machine) const;

 private:
  /// Hours or degrees, from "12:34:56.7".
  std::optional<double> angle(std::string_view key) const;

  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace bifrost::detail
