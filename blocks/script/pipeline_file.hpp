#pragma once

#include <bifrost/blocks/monitor/monitor.hpp>
#include <bifrost/blocks/script/values.hpp>

namespace bifrost::detail {

/// A pipeline in YAML, as docs/pipeline-files.md describes it. Errors name the file and the line.
class PipelineFile {
 public:
  /// Reads all but the blocks, and loads the plug-ins. `settings` give variables their values.
  /// With a transport, it is read for that rank and not for this process's.
  PipelineFile(std::filesystem::path path, const std::map<std::string, std::string>& settings,
               std::shared_ptr<ranks::Transport> transport = nullptr);

  const PipelineOptions& options() const { return options_; }
  const std::optional<ServerOptions>& server() const { return server_; }

  void build(Pipeline& pipeline);
  /// Throws the same failure of that pipeline, with its place in the file.
  [[noreturn]] void rethrow(const BlockError& error) const;

 private:
  void read_head();
  std::optional<ServerOptions> read_server(const Yaml& node);

  std::filesystem::path path_;
  Yaml root_;
  script::Values values_;
  PipelineOptions options_;
  std::optional<ServerOptions> server_;
  std::map<std::string, Yaml> places_;
};

}  // namespace bifrost::detail
