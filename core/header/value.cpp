#include <algorithm>
#include <bifrost/core/header/own_json.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

namespace bifrost {
namespace {

using Json = nlohmann::json;

constexpr std::size_t most_depth = 64;

// JSON must be UTF-8, but file names need not be. A stray byte 0xNN travels as the private
// character U+EFNN, and so do the bytes of any such character, so that all text comes back.
bool starts_with_stand_in(std::string_view text) {
  return text.starts_with("\xEE\xBE") || text.starts_with("\xEE\xBF");
}

std::string to_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; })) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const std::size_t length = starts_with_stand_in(text) ? 0 : detail::utf8_length(text);
    if (length == 0) {
      const auto byte = static_cast<unsigned char>(text[0]);
      result +=
          {'\xEE', static_cast<char>(0xBC | (byte >> 6)), static_cast<char>(0x80 | (byte & 0x3F))};
    }
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string from_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const bool stand_in = starts_with_stand_in(text);
    result += stand_in ? static_cast<char>(((text[1] & 3) << 6) | (text[2] & 0x3F)) : text[0];
    text.remove_prefix(stand_in ? 3 : 1);
  }
  return result;
}

// Takes values as they are parsed, so that a limit is met before any memory is spent beyond it.
class Importer final : public Json::json_sax_t {
 public:
  static Value parse(std::string_view text, std::int64_t most_nvalue) {
    Importer importer;
    importer.most_nvalue_ = most_nvalue;
    Json::sax_parse(text, &importer);
    return std::move(importer.result_);
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& text) override { return add(from_utf8(text)); }
  bool binary(binary_t& /*bytes*/) override { return add({}); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return add(std::move(close().map)); }
  bool end_array() override { return add(std::move(close().list)); }
  bool key(string_t& text) override {
    open_.back().key = from_utf8(text);
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    detail::fail("not valid JSON: {}", message.substr(message.find(' ') + 1));
  }

 private:
  struct Group {
    Value::List list;
    Value::Map map;
    std::optional<std::string> key;
  };

  bool open() {
    if (open_.size() == most_depth) detail::fail("JSON is nested more than {} deep", most_depth);
    open_.emplace_back();
    return true;
  }

  Group close() {
    Group group = std::move(open_.back());
    open_.pop_back();
    return group;
  }

  bool add(Value value) {
    if (++nvalue_ > most_nvalue_) detail::fail("JSON may have {} values", most_nvalue_);
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (Group& group = open_.back(); group.key) {
      group.map[*group.key] = std::move(value);
    } else {
      group.list.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Group> open_;
  Value result_;
  std::int64_t nvalue_ = 0;
  std::int64_t most_nvalue_ = 0;
};

Json as_json(const Value& value) {
  if (value.is_bool()) return value.as_bool();
  if (value.is_integer()) {
    return value.as_number() < 0 ? Json(value.as_integer()) : Json(value.as_unsigned());
  }
  if (value.is_number()) return value.as_number();
  if (value.is_text()) return to_utf8(value.as_text());
  Json json;
  if (value.is_list()) {
    json = Json::array();
    for (const Value& item : value.as_list()) json.push_back(as_json(item));
  } else if (value.is_map()) {
    json = Json::object();
    for (const auto& [key, item] : value.as_map()) json[to_utf8(key)] = as_json(item);
  }
  return json;
}

}  // namespace

Value Value::from_json(std::string_view text) { return Importer::parse(text, 1'000'000); }

Value detail::from_own_json(std::string_view text) {
  return Importer::parse(text, std::numeric_limits<std::int64_t>::max());
}

std::string Value::to_json(int indent) const { return as_json(*this).dump(indent); }

template <class T>
const T& Value::get(std::string_view expected) const {
  if (const T* held = std::get_if<T>(&held_)) return *held;
  detail::fail("expected {}, but found {}", expected, to_json());
}

bool Value::as_bool() const { return get<bool>("true or false"); }
std::int64_t Value::as_integer() const { return get<std::int64_t>("an integer"); }
const std::string& Value::as_text() const { return get<std::string>("text"); }
const Value::List& Value::as_list() const { return get<List>("a list"); }
const Value::Map& Value::as_map() const { return get<Map>("a set of named values"); }

std::uint64_t Value::as_unsigned() const {
  if (const auto* small = std::get_if<std::int64_t>(&held_); small != nullptr && *small >= 0) {
    return static_cast<std::uint64_t>(*small);
  }
  return get<std::uint64_t>("an integer that is not negative");
}

double Value::as_number() const {
  if (const auto* small = std::get_if<std::int64_t>(&held_)) return static_cast<double>(*small);
  if (const auto* large = std::get_if<std::uint64_t>(&held_)) return static_cast<double>(*large);
  return get<double>("a number");
}

const Value& find(const Value::Map& map, std::string_view key) {
  static const Value null;
  const auto entry = map.find(key);
  return entry == map.end() ? null : entry->second;
}

}  // namespace bifrost
