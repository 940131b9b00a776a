#pragma once

#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/blocks/script/values.hpp>

namespace bifrost::detail::script {

/// What a view of a file throws. It is no `Error`, so that nothing puts another subject before it.
struct ViewError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Adds the steps of a file to a pipeline.
class Builder {
 public:
  Builder(Pipeline& pipeline, Values& values) : pipeline_(pipeline), values_(values) {}

  void add_steps(const Yaml& steps);

  bool has_left_steps_to_others() const { return has_left_steps_; }
  /// Where each block is written, by its name.
  const std::map<std::string, Yaml>& places() const { return places_; }

 private:
  struct Step {
    Yaml place;
    BlockType type;
    Value::Map arguments{};
    /// Where each argument is written.
    std::map<std::string, Yaml> places{};
    Scope scope{.added_at = {}};
    std::optional<std::vector<Stream>> inputs{};
  };

  void add_step(const Yaml& step);
  bool is_for_this_rank(const Yaml& body);
  void add_scope(const Yaml& body);
  Step read_step(const std::string& type, const Yaml& body);
  void read_setting(const std::string& key, const Yaml& node, Scope& scope);
  Stream stream_named(const std::string& name) const;
  void add_view(const Step& step, View view);
  void add_block(const Step& step, std::unique_ptr<Block> block);
  void name_stream(const std::string& name, std::optional<Stream> stream);

  Pipeline& pipeline_;
  Values& values_;
  std::optional<Stream> end_;
  /// Of the enclosing scopes, with a slash after each.
  std::string prefix_;
  /// Nothing for a sink.
  std::map<std::string, std::optional<Stream>> streams_;
  std::map<std::string, Yaml> places_;
  int depth_ = 0;
  int nstep_ = 0;
  bool has_left_steps_ = false;
};

}  // namespace bifrost::detail::script
