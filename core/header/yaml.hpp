#pragma once

#include <bifrost/core/header/rational.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bifrost::detail {

/// A value in a YAML file that people write. Every error names its line and its key.
class Yaml {
 public:
  /// Throws, without naming the file, if it cannot be read.
  static Yaml load(const std::filesystem::path& file);

  static Yaml parse(const std::string& text);

  /// False for a key that is absent or empty.
  explicit operator bool() const;
  bool is_map() const;
  bool is_list() const;
  /// In quotes or as a block of lines, and so meant as text.
  bool is_quoted() const;
  int line() const;
  /// The same value, whose errors name that in place of the keys above it.
  Yaml called(std::string subject) const;

  /// In the file's order. Throws unless this is a map with no key twice.
  std::vector<std::pair<std::string, Yaml>> entries() const;

  /// Throws unless this is a map with no other keys, and none twice.
  const Yaml& allow(const std::vector<std::string>& keys) const;
  Yaml operator[](const std::string& key) const;
  /// One item stands for a list of one, and an absent key for an empty list.
  std::vector<Yaml> items() const;

  // These throw if the key is absent.
  std::string text() const;
  /// The position of the text, in any case, among `words`.
  std::size_t choice(const std::vector<std::string>& words) const;
  /// Decimal or, after 0x, hexadecimal.
  std::uint64_t whole(std::uint64_t least = 0, std::uint64_t most = ~std::uint64_t{0}) const;
  /// A number, or a fraction such as 196e6/8192.
  Rational number() const;

  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  struct Place;
  explicit Yaml(std::shared_ptr<const Place> place) : place_(std::move(place)) {}

  std::shared_ptr<const Place> place_;
};

}  // namespace bifrost::detail
