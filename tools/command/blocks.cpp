#include <fmt/format.h>

#include <bifrost/tools/command/commands.hpp>

namespace bifrost::command {
namespace {

std::string default_text(const Parameter& parameter) {
  if (parameter.required) return "required";
  return parameter.default_value.is_null() ? "unset" : parameter.default_value.to_json();
}

std::string meaning_text(const Parameter& parameter) {
  return fmt::format("{}{}{}", parameter.meaning,
                     parameter.unit.empty() ? "" : " (" + parameter.unit + ")",
                     parameter.live ? ". Live" : "");
}

void print_json(const std::vector<BlockType>& types) {
  Value::List list;
  for (const BlockType& type : types) list.emplace_back(type.to_map());
  fmt::print("{}\n", Value(list).to_json(2));
}

void print_markdown(const std::vector<BlockType>& types) {
  fmt::print(
      "# Blocks and views\n\n"
      "`make docs` writes this page from the registry. [Operations](operations.md) and "
      "[files](files.md)\n"
      "give the conventions, and [pipelines](pipelines.md) the C++ spelling. A parameter marked "
      "Live can be\n"
      "[changed while it runs](server.md#changes).\n");
  std::optional<BlockKind> section;
  for (const BlockType& type : types) {
    if (section != type.kind) {
      section = type.kind;
      const std::string_view kind = to_string(type.kind);
      fmt::print("\n## {}{}s\n", static_cast<char>(kind[0] - 'a' + 'A'), kind.substr(1));
    }
    fmt::print("\n### {}\n\n{}\n", type.name, type.summary);
    if (!type.parameters.empty())
      fmt::print("\n| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n");
    for (const Parameter& each : type.parameters) {
      fmt::print("| `{}` | {} | {} | {} |\n", each.name, each.type, default_text(each),
                 meaning_text(each));
    }
  }
}

void print_text(const std::vector<BlockType>& types) {
  for (const BlockType& type : types) {
    fmt::print("{}{} ({}): {}\n", &type == types.data() ? "" : "\n", type.name,
               to_string(type.kind), type.summary);
    for (const Parameter& each : type.parameters) {
      fmt::print("  {:<18}{:<26}{}\n", each.name,
                 fmt::format("{}, {} ", each.type, default_text(each)), meaning_text(each));
    }
  }
}

}  // namespace

void blocks(const BlocksArguments& arguments) {
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  std::vector<BlockType> types = arguments.names.empty() ? block_types() : std::vector<BlockType>();
  for (const std::string& name : arguments.names) types.push_back(block_type(name));
  (arguments.json ? print_json : arguments.markdown ? print_markdown : print_text)(types);
}

}  // namespace bifrost::command
