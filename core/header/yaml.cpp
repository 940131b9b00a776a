#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <bifrost/core/header/yaml.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <charconv>
#include <set>
#include <sstream>

namespace bifrost::detail {
namespace {

constexpr std::uintmax_t largest_file_nbyte = 1 << 20;

std::optional<std::uint64_t> parse_digits(std::string_view digits, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

// YAML lets underscores group digits.
std::string without_underscores(std::string text) {
  std::erase(text, '_');
  return text;
}

// yaml-cpp takes a lone carriage return for text.
std::string with_unix_line_ends(std::string text) {
  const bool is_narrow = text.find('\0') == std::string::npos;
  if (is_narrow && text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

// At a stray comma, yaml-cpp finds empty documents for ever.
class ProgressCheck final : public YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a comma or a bracket stands outside any list");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int position_ = -1;
};

std::vector<YAML::Node> load_documents(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (ProgressCheck check; parser.HandleNextDocument(check);) {
  }
  return YAML::LoadAll(text);
}

// yaml-cpp lets the end of the text close a quote, though not the end of a document.
void require_closed_quotes(const std::string& text, YAML::Node last) {
  std::string ended = text;
  for (const char c : std::string_view("\n...\n")) {
    if (text.starts_with("\xFE\xFF")) ended += '\0';
    ended += c;
    if (text.starts_with("\xFF\xFE")) ended += '\0';
  }
  try {
    load_documents(ended);
  } catch (const YAML::Exception& problem) {
    if (problem.msg != YAML::ErrorMsg::DOC_IN_SCALAR) return;
    for (int depth = 0; last.size() > 0 && depth < 64; ++depth) {
      const auto entry = *std::next(last.begin(), static_cast<std::ptrdiff_t>(last.size()) - 1);
      last.reset(last.IsMap() ? entry.second : entry);
    }
    fail("line {}: this quote is never closed", last.Mark().line + 1);
  }
}

// The first bracket that nothing closes, with no regard for quotes and comments. 0 if there is
// none.
std::ptrdiff_t line_of_open_bracket(const std::string& text) {
  std::vector<std::string::const_iterator> open;
  for (auto at = text.begin(); at != text.end(); ++at) {
    if (*at == '{' || *at == '[') open.push_back(at);
    if ((*at == '}' || *at == ']') && !open.empty()) open.pop_back();
  }
  return open.empty() ? 0 : 1 + std::count(text.begin(), open.front(), '\n');
}

[[noreturn]] void explain(const YAML::Exception& problem, const std::string& text) {
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  // That is what yaml-cpp says when its own recursion gets too deep.
  if (problem.msg == YAML::ErrorMsg::BAD_FILE)
    fail("line {}: lists or keys are nested far too deep", problem.mark.line + 1);
  const bool is_in_brackets = problem.msg.find("flow") != std::string::npos;
  if (const auto line = line_of_open_bracket(text);
      is_in_brackets && line > 0 && line <= problem.mark.line + 1)
    fail("line {}: this is not YAML: a bracket or a brace is never closed", line);
  fail("line {}: this is not YAML: {}{}", problem.mark.line + 1, problem.msg,
       has("\n\t") || has("\u00a0")  ? "; use plain spaces, not tabs or no-break spaces"
       : is_in_brackets && has("${") ? "; within brackets or braces, write $(name), not ${name}"
       : problem.msg == YAML::ErrorMsg::MAP_VALUE
           ? "; check the indentation, and put text with ': ' in quotes"
           : "");
}

}  // namespace

struct Yaml::Place {
  YAML::Node node;
  std::string path;
  int line;
};

Yaml Yaml::load(const std::filesystem::path& file) {
  std::error_code error;
  const std::uintmax_t nbyte = std::filesystem::file_size(file, error);
  if (error) fail("{}", error.message());
  if (nbyte > largest_file_nbyte)
    fail("it has {} bytes, but a YAML file may have {}", nbyte, format_bytes(largest_file_nbyte));
  return parse(with_unix_line_ends(read_whole(file)));
}

Yaml Yaml::parse(const std::string& text) {
  try {
    std::vector<YAML::Node> documents = load_documents(text);
    std::erase_if(documents, [](const YAML::Node& each) { return each.IsNull(); });
    if (documents.empty()) fail("it is empty, or cannot be read");
    if (documents.size() > 1)
      fail("line {}: a second document starts here", documents[1].Mark().line + 1);
    require_closed_quotes(text, documents[0]);
    return Yaml(std::make_shared<Place>(Place{documents[0], "", 1}));
  } catch (const YAML::Exception& problem) {
    explain(problem, text);
  }
}

Yaml::operator bool() const { return !place_->node.IsNull(); }

bool Yaml::is_map() const { return place_->node.IsMap(); }

bool Yaml::is_list() const { return place_->node.IsSequence(); }

bool Yaml::is_quoted() const {
  return place_->node.Tag() == "!" || place_->node.Tag().ends_with(":str");
}

int Yaml::line() const { return place_->line; }

Yaml Yaml::called(std::string subject) const {
  return Yaml(std::make_shared<Place>(Place{place_->node, std::move(subject), place_->line}));
}

void Yaml::refuse(const std::string& problem) const {
  fail("line {}: {}{}{}", place_->line, place_->path, place_->path.empty() ? "" : ": ", problem);
}

std::vector<std::pair<std::string, Yaml>> Yaml::entries() const {
  if (!is_map()) refuse("expected keys with values");
  std::vector<std::pair<std::string, Yaml>> result;
  std::set<std::string> seen;
  for (const auto& entry : place_->node) {
    const Yaml key(
        std::make_shared<Place>(Place{entry.first, place_->path, entry.first.Mark().line + 1}));
    const std::string name = key.text();
    if (!seen.insert(name).second) key.refuse(fmt::format("'{}' is given twice", name));
    const std::string path = place_->path.empty() ? name : place_->path + "." + name;
    result.emplace_back(name, Yaml(std::make_shared<Place>(Place{entry.second, path, key.line()})));
  }
  return result;
}

const Yaml& Yaml::allow(const std::vector<std::string>& keys) const {
  if (!is_map()) refuse(fmt::format("expected keys with values, from {}", join(keys)));
  for (const auto& [name, value] : entries()) {
    const Yaml key = value.called(place_->path);
    if (std::ranges::count(keys, name) == 0)
      key.refuse(fmt::format("there is no key '{}'{}", name, suggestion(name, keys)));
    if (!value) key.refuse(fmt::format("'{}' has no value", name));
  }
  return *this;
}

Yaml Yaml::operator[](const std::string& key) const {
  const std::string path = place_->path.empty() ? key : place_->path + "." + key;
  if (is_map()) {
    for (const auto& entry : place_->node) {
      if (entry.first.IsScalar() && entry.first.Scalar() == key)
        return Yaml(
            std::make_shared<Place>(Place{entry.second, path, entry.first.Mark().line + 1}));
    }
  }
  return Yaml(std::make_shared<Place>(Place{{}, path, place_->line}));
}

std::vector<Yaml> Yaml::items() const {
  if (!*this) return {};
  if (!place_->node.IsSequence()) return {*this};
  std::vector<Yaml> result;
  for (const auto& item : place_->node) {
    result.push_back(
        Yaml(std::make_shared<Place>(Place{item, place_->path, item.Mark().line + 1})));
  }
  return result;
}

std::string Yaml::text() const {
  if (!*this) refuse("this is needed");
  if (!place_->node.IsScalar()) refuse("expected a single value");
  return place_->node.Scalar();
}

std::size_t Yaml::choice(const std::vector<std::string>& words) const {
  const auto found = std::ranges::find(words, lower_case(text()));
  if (found == words.end()) refuse(fmt::format("'{}' is none of {}", text(), join(words)));
  return found - words.begin();
}

std::uint64_t Yaml::whole(std::uint64_t least, std::uint64_t most) const {
  const std::string digits = lower_case(without_underscores(text()));
  auto value = digits.starts_with("0x") ? parse_digits(std::string_view(digits).substr(2), 16)
                                        : parse_digits(digits, 10);
  if (const auto other = parse_integer(digits); !value && other >= 0) value = *other;
  if (!value || *value < least || *value > most)
    refuse(fmt::format("'{}' is not a whole number from {} to {}", text(), least, most));
  return *value;
}

Rational Yaml::number() const {
  const std::string all = without_underscores(text());
  const std::size_t slash = all.find('/');
  const auto above = parse_number(std::string_view(all).substr(0, slash));
  const auto below =
      slash == std::string::npos ? 1 : parse_number(std::string_view(all).substr(slash + 1));
  if (!above || !below || *below == 0 || !(std::abs(*above / *below) < 1e18))
    refuse(fmt::format("'{}' is not a number", text()));
  return Rational(*above) / Rational(*below);
}

}  // namespace bifrost::detail
