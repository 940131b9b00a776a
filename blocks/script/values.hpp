#pragma once

#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/script/placement.hpp>
#include <bifrost/core/header/yaml.hpp>

namespace bifrost::detail::script {

/// YAML leaves open whether 37 or "no" is text, so whatever takes a value says how to read it.
enum class Reading : std::uint8_t { any, text, flag, integer, size, number };

Reading reading_of(const Parameter& parameter);

/// The values of a pipeline file, with its variables put in.
class Values {
 public:
  /// `settings` replace the defaults that the file declares.
  Values(const Yaml& declared, const std::map<std::string, std::string>& settings,
         Placement placement);

  /// It gives `rank` and `nrank`, unless the file declares those.
  Placement& placement() { return placement_; }

  /// Any error names the value's line.
  Value read(const Yaml& node, Reading reading);
  /// Gives what `convert` makes of it, and puts the line before any error of that too.
  template <class Convert>
  auto read(const Yaml& node, Reading reading, const Convert& convert) {
    const Value value = read(node, reading);
    try {
      return std::invoke(convert, value);
    } catch (const Error& error) {
      node.refuse(error.what());
    }
  }

 private:
  struct Variable {
    Yaml node;
    /// From the command line, where a dollar sign is no more than that.
    std::optional<std::string> setting{};
    bool is_being_read = false;
  };

  Value evaluate(const Yaml& node, Reading reading, bool expands);
  Value expand(std::string_view text, Reading reading, bool is_quoted);
  Value reference(std::string_view inside, Reading reading);
  Value variable(const std::string& name, Reading reading);

  std::map<std::string, Variable> variables_;
  Placement placement_;
  // Aliases and variables can make a short file stand for an endless one.
  int depth_ = 0;
  Index nvalue_ = 0;
};

}  // namespace bifrost::detail::script
