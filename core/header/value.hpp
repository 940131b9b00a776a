#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace bifrost {

/// Anything that JSON can hold: a header's free-form key, or a block's argument.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::map<std::string, Value, std::less<>>;

  Value() = default;
  Value(bool value) : held_(value) {}
  template <std::integral Integer>
  Value(Integer value) : held_(static_cast<std::int64_t>(value)) {
    if (std::is_unsigned_v<Integer> && static_cast<std::int64_t>(value) < 0) {
      held_ = static_cast<std::uint64_t>(value);
    }
  }
  Value(double value) : held_(value) {}
  Value(std::string value) : held_(std::move(value)) {}
  Value(std::string_view value) : held_(std::string(value)) {}
  Value(const char* value) : held_(std::string(value)) {}
  Value(List value) : held_(std::move(value)) {}
  Value(Map value) : held_(std::move(value)) {}

  static Value from_json(std::string_view text);
  /// On one line, unless `indent` is given.
  std::string to_json(int indent = -1) const;

  bool is_null() const { return std::holds_alternative<std::monostate>(held_); }
  bool is_bool() const { return std::holds_alternative<bool>(held_); }
  bool is_integer() const {
    return std::holds_alternative<std::int64_t>(held_) ||
           std::holds_alternative<std::uint64_t>(held_);
  }
  bool is_number() const { return is_integer() || std::holds_alternative<double>(held_); }
  bool is_text() const { return std::holds_alternative<std::string>(held_); }
  bool is_list() const { return std::holds_alternative<List>(held_); }
  bool is_map() const { return std::holds_alternative<Map>(held_); }

  // Each throws if the value is of another kind.
  bool as_bool() const;
  std::int64_t as_integer() const;
  std::uint64_t as_unsigned() const;
  double as_number() const;
  const std::string& as_text() const;
  const List& as_list() const;
  const Map& as_map() const;

  bool operator==(const Value&) const = default;

 private:
  template <class T>
  const T& get(std::string_view expected) const;

  // Only integers above the signed range are held unsigned.
  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, List, Map>
      held_;
};

/// The entry of that name, or null.
const Value& find(const Value::Map& map, std::string_view key);

}  // namespace bifrost
