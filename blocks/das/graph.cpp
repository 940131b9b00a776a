#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/das/graph.hpp>
#include <bifrost/blocks/das/system.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::das {
namespace {

using detail::concerning;
using detail::fail;

constexpr std::size_t most_nodes = 1000;

/// A node whose inputs are still uids.
struct Entry {
  GraphNode node;
  std::vector<Index> input_uids{};
};

Command command_named(const std::string& name, const std::vector<Command>& known) {
  std::vector<std::string> names;
  for (const Command& command : known) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  if (const std::string advice = advice_for_absent(name); !advice.empty()) fail("{}", advice);
  fail("there is no command '{}'{}", name, detail::near_miss(name, names));
}

std::vector<Index> input_uids_of(const Call& keys, const GraphNode& node) {
  if (!keys.has("in_uid")) fail("it has no in_uid");
  std::vector<Index> uids{keys.integer("in_uid")};
  for (const double uid :
       keys.has("gather_uids") ? keys.numbers("gather_uids") : std::vector<double>()) {
    if (uid >= 0) uids.push_back(Call{{{"gather_uids", uid}}}.integer("gather_uids"));
  }
  const Index ngathered = std::ssize(uids) - 1;
  if (ngathered < node.command.least_gathered)
    fail("it needs {} further input, in gather_uids", node.command.least_gathered);
  return uids;
}

std::filesystem::path directory_of(const GraphNode& node) {
  if (node.extension().empty()) return {};
  const Call keys{node.arguments};
  if (!keys.has("directory_out")) fail("it has no directory_out");
  const std::string text = keys.text("directory_out");
  if (text == "NONE") return {};
  std::filesystem::path path =
      (std::filesystem::path(text.empty() ? "." : text) / "").lexically_normal();
  if (path.is_absolute() || *path.begin() == ".." || text.find('\0') != std::string::npos)
    fail("directory_out is '{}', but must lie within the output folder", text);
  return path;
}

Entry read_entry(const Value& value, Index position, const std::vector<Command>& known) {
  Entry entry;
  GraphNode& node = entry.node;
  const Call keys = concerning(fmt::format("entry {} of command_list", position), [&] {
    Call given{value.as_map()};
    node.uid = given.has("uid") ? given.integer("uid", 1) : position;
    node.command.name = given.text("name");
    return given;
  });
  concerning(node.title(), [&] {
    node.command = command_named(node.command.name, known);

    node.arguments = keys.arguments;
    std::vector<std::string> names{"name",       "uid", "in_uid", "gather_uids", "comment",
                                   "formatting", "prf", "nx",     "nt"};
    for (const auto& [name, default_value] : node.command.arguments) {
      names.push_back(name);
      node.arguments.try_emplace(name, default_value);
    }
    if (node.command.is_built_in) warn_of_stray_keys(node.title(), keys.arguments, names, true);
    node.directory = directory_of(node);
    entry.input_uids = input_uids_of(keys, node);
  });
  return entry;
}

/// Puts each node after its inputs.
class Sorter {
 public:
  Sorter(const std::vector<Entry>& entries, std::vector<GraphNode>& nodes) : nodes_(nodes) {
    for (const Entry& entry : entries) {
      if (!by_uid_.try_emplace(entry.node.uid, &entry).second)
        fail("{}: {} has that uid too", entry.node.title(), by_uid_[entry.node.uid]->node.title());
    }
    for (const Entry& entry : entries) place(entry);
  }

 private:
  std::size_t place(const Entry& entry) {
    const Index uid = entry.node.uid;
    if (const auto found = places_.find(uid); found != places_.end()) return found->second;
    if (const auto again = std::ranges::find(path_, uid); again != path_.end()) {
      std::string cycle;
      for (const Index each : std::span(again, path_.end()))
        cycle += fmt::format("{} reads ", each);
      fail("{}: it is part of a cycle: {}{}", entry.node.title(), cycle, uid);
    }
    path_.push_back(uid);
    GraphNode node = entry.node;
    for (const Index input : entry.input_uids) {
      if (input != 0 && !by_uid_.contains(input)) {
        fail("{}: its {} {} is no node's uid", node.title(),
             node.inputs.empty() ? "in_uid" : "gather_uids entry", input);
      }
      if (std::ssize(node.inputs) <= node.command.most_gathered)
        node.inputs.push_back(input == 0 ? 0 : place(*by_uid_[input]));
    }
    path_.pop_back();
    nodes_.push_back(std::move(node));
    return places_[uid] = nodes_.size() - 1;
  }

  std::vector<GraphNode>& nodes_;
  std::map<Index, const Entry*> by_uid_;
  std::map<Index, std::size_t> places_;
  std::vector<Index> path_;
};

}  // namespace

std::string GraphNode::title() const { return fmt::format("node {} ({})", uid, command.name); }

Graph::Graph(const std::filesystem::path& file, const std::vector<Command>& own) {
  const Call keys{read_object(file)};
  concerning(file.string(), [&] {
    const Value& list = find(keys.arguments, "command_list");
    if (!list.is_list()) fail("it has no command_list, which must be a list of nodes");
    if (list.as_list().size() > most_nodes)
      fail("it has {} nodes, but may have {}", list.as_list().size(), most_nodes);
    if (keys.has("BOXSIZE")) box_size = keys.integer("BOXSIZE", 1);
    only_documents = keys.has("document") && keys.number("document") > 0;
    std::vector<Command> known = own;
    std::ranges::move(commands(), std::back_inserter(known));
    std::vector<Entry> entries;
    for (const Value& each : list.as_list())
      entries.push_back(read_entry(each, std::ssize(entries) + 1, known));
    nodes.push_back({.command = {.name = "chunk"}});
    const Sorter sorter(entries, nodes);

    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i].directory.empty()) continue;
      for (const std::size_t other : writers) {
        if (nodes[other].directory == nodes[i].directory &&
            nodes[other].extension() == nodes[i].extension())
          fail("{}: {} writes the same files", nodes[i].title(), nodes[other].title());
      }
      writers.push_back(i);
    }
    if (writers.empty()) fail("it writes nothing: add a write_npy or a write_witsml");
  });
}

}  // namespace bifrost::das
