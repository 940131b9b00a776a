#include <algorithm>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <nlohmann/json.hpp>

namespace bifrost {
namespace {

using Json = nlohmann::json;

constexpr int max_depth = 64;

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

Value import(const Json& json, int depth) {
  if (depth > max_depth) detail::fail("JSON is nested more than {} deep", max_depth);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return from_utf8(json.get_ref<const std::string&>());
  if (json.is_array()) {
    Value::List list;
    for (const Json& item : json) list.push_back(import(item, depth + 1));
    return list;
  }
  if (json.is_object()) {
    Value::Map map;
    for (const auto& [key, item] : json.items()) map[from_utf8(key)] = import(item, depth + 1);
    return map;
  }
  return {};
}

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

Value Value::from_json(std::string_view text) {
  try {
    return import(Json::parse(text), 0);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    detail::fail("not valid JSON: {}", message.substr(message.find(' ') + 1));
  }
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
