#include <bifrost/blocks/monitor/access.hpp>
#include <bifrost/blocks/ranks/job/member.hpp>
#include <bifrost/blocks/script/builder.hpp>
#include <bifrost/blocks/script/pipeline_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {

using script::Reading;

PipelineFile::PipelineFile(std::filesystem::path path,
                           const std::map<std::string, std::string>& settings,
                           std::shared_ptr<ranks::Transport> transport)
    : path_(std::move(path)),
      root_(concerning(path_.string(),
                       [&] {
                         return Yaml(
                             Yaml::load(path_).allow({"name", "variables", "plugins", "threads",
                                                      "memory_limit", "server", "blocks"}));
                       })),
      values_(concerning(path_.string(), [&] {
        return script::Values(root_["variables"], settings, script::Placement(transport));
      })) {
  concerning(path_.string(), [&] { read_head(); });
}

void PipelineFile::read_head() {
  const auto within = [](Index most) {
    return [most](const Value& value) {
      if (value.as_integer() < 0 || value.as_integer() > most)
        fail("it is {}, but must be from 0 to {}", value.as_integer(), most);
      return value.as_integer();
    };
  };
  options_.name = root_["name"] ? values_.read(root_["name"], Reading::text, &Value::as_text)
                                : path_.stem().string();
  if (const Yaml node = root_["threads"])
    options_.nthread = static_cast<int>(values_.read(node, Reading::integer, within(4096)));
  if (const Yaml node = root_["memory_limit"])
    options_.memory_limit = values_.read(node, Reading::size, within(Index{1} << 60));
  if (const Yaml node = root_["server"]) server_ = read_server(node);
  for (const Yaml& node : root_["plugins"].items()) {
    values_.read(node, Reading::text, [&](const Value& value) {
      for (const std::string& library : ParameterType<std::vector<std::string>>::read(value))
        load_plugin(path_.parent_path() / library);
    });
  }
}

std::optional<ServerOptions> PipelineFile::read_server(const Yaml& node) {
  const Yaml listen =
      node.is_map() ? node.allow({"listen", "token_file", "hosts"})["listen"] : node;
  ServerOptions options;
  const Value wanted = listen ? values_.read(listen, Reading::flag) : true;
  if (wanted == Value(false)) return std::nullopt;
  if (wanted != Value(true)) {
    options.listen = values_.read(listen, Reading::text, [](const Value& address) {
      monitor::address_to_serve(address.as_text());
      return address.as_text();
    });
  }
  if (const Yaml hosts = node["hosts"])
    options.hosts =
        values_.read(hosts, Reading::text, ParameterType<std::vector<std::string>>::read);
  if (const Yaml file = node["token_file"]) {
    options.token = values_.read(file, Reading::text, [](const Value& name) {
      constexpr std::size_t longest_token = 4096;
      const std::string contents = read_whole(name.as_text(), longest_token + 1);
      if (contents.size() > longest_token) fail("{} is too long for a token", name.as_text());
      std::string token(trim(without_byte_order_mark(contents)));
      if (token.empty()) fail("{} is empty, or cannot be read", name.as_text());
      return monitor::Access({.token = token}).token();
    });
  }
  return options;
}

void PipelineFile::build(Pipeline& pipeline) {
  pipeline.protect_input(path_);
  script::Builder builder(pipeline, values_);
  concerning(path_.string(), [&] {
    const auto join_if_placed = [&] {
      if (const auto& transport = values_.placement().transport())
        ranks::Member::of(Graph::of(pipeline), transport);
    };
    // Before the blocks, which would join with the process's transport.
    join_if_placed();
    builder.add_steps(root_["blocks"]);
    join_if_placed();
    if (builder.places().empty() && !builder.has_left_steps_to_others())
      root_["blocks"].refuse("there is no block");
  });
  places_ = builder.places();
}

void PipelineFile::rethrow(const BlockError& error) const {
  try {
    std::rethrow_exception(error.original());
  } catch (const script::ViewError& of_view) {
    fail("{}: {}", path_.string(), of_view.what());
  } catch (...) {
    fail("{}: line {}: {}: {}", path_.string(), places_.at(error.block()).line(), error.block(),
         error.cause());
  }
}

}  // namespace bifrost::detail
