#include <fcntl.h>

#include <bifrost/core/host/descriptor.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/host.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/process_logs.hpp>
#include <bifrost/tools/monitor/wording.hpp>
#include <fstream>
#include <sstream>

namespace bifrost::monitor {
namespace {

namespace fs = std::filesystem;

struct Interrupt {
  Index number = 0;
  std::string name{};
  Index count = 0;
  /// The core that has taken most of them.
  std::optional<int> busiest{};
  std::vector<int> cores{};
};

fs::path affinity_file(const fs::path& root, const Interrupt& interrupt) {
  return root / fmt::format("proc/irq/{}/smp_affinity_list", interrupt.number);
}

std::vector<Interrupt> all_interrupts(const fs::path& root) {
  std::ifstream file(root / "proc/interrupts");
  std::string line;
  if (!std::getline(file, line))
    detail::fail("{} cannot be read", (root / "proc/interrupts").string());
  std::vector<int> columns;
  std::istringstream titles(line);
  for (std::string title; titles >> title;)
    columns.push_back(std::atoi(title.substr(std::min<std::size_t>(3, title.size())).c_str()));

  std::vector<Interrupt> found;
  while (std::getline(file, line)) {
    std::istringstream words(line);
    Interrupt interrupt;
    if (char colon = 0; !(words >> interrupt.number >> colon) || colon != ':') continue;
    for (Index most = 0, count = 0; const int core : columns) {
      if (!(words >> count)) break;
      interrupt.count += count;
      if (count > std::exchange(most, std::max(most, count))) interrupt.busiest = core;
    }
    // The controller and the kind come first, and two blanks before the handlers' names.
    const std::string_view whole = detail::trim(line);
    interrupt.name = detail::trim(whole.substr(std::min(whole.rfind("  "), whole.rfind(' '))));
    interrupt.cores = listed_cores(detail::read_whole(affinity_file(root, interrupt)));
    found.push_back(interrupt);
  }
  return found;
}

// As a whole word, so that eth1 is not found in eth10.
bool mentions(const std::string& name, const std::string& interface) {
  const auto is_edge = [&](std::size_t at) {
    return at >= name.size() || std::string_view("-@:, ").find(name[at]) != std::string_view::npos;
  };
  for (std::size_t at = name.find(interface); at != std::string::npos;
       at = name.find(interface, at + 1)) {
    if (is_edge(at - 1) && is_edge(at + interface.size())) return true;
  }
  return false;
}

// A virtual card's interrupts and place belong to the bus device above it.
fs::path device_file(const HostArguments& arguments, const char* name) {
  const fs::path device =
      fs::path(arguments.root) / "sys/class/net" / fs::path(arguments.device).filename() / "device";
  std::error_code absent;
  const bool is_virtio = fs::canonical(device, absent).filename().string().starts_with("virtio");
  return is_virtio ? device / ".." / name : device / name;
}

std::vector<Interrupt> chosen_interrupts(const HostArguments& arguments) {
  std::vector<Interrupt> found = all_interrupts(arguments.root);
  if (arguments.device.empty()) return found;
  const auto number = arguments.device.find_first_not_of("0123456789") == std::string::npos
                          ? detail::parse_integer(arguments.device)
                          : std::nullopt;
  std::erase_if(found, [&, folder = device_file(arguments, "msi_irqs")](const Interrupt& each) {
    std::error_code absent;
    return number ? each.number != *number
                  : !mentions(each.name, arguments.device) &&
                        !exists(folder / std::to_string(each.number), absent);
  });
  if (!found.empty()) return found;
  if (number) detail::fail("there is no interrupt {}", *number);
  std::vector<std::string> interfaces;
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(fs::path(arguments.root) / "sys/class/net", absent))
    interfaces.push_back(entry.path().filename());
  std::ranges::sort(interfaces);
  if (std::ranges::count(interfaces, arguments.device) > 0)
    detail::fail("{} has no interrupts: it is virtual, or down", arguments.device);
  detail::fail("there is no interface '{}'{}", arguments.device,
               detail::suggestion(arguments.device, interfaces));
}

std::vector<int> local_cores(const HostArguments& arguments) {
  return arguments.device.empty()
             ? std::vector<int>()
             : listed_cores(detail::read_whole(device_file(arguments, "local_cpulist")));
}

// 0, or the reason why not.
int write_affinity(const fs::path& path, const std::vector<int>& cores) {
  const std::string text = core_list(cores) + "\n";
  const detail::Descriptor file(open(path.c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
  return file && write(file.get(), text.data(), text.size()) == std::ssize(text) ? 0 : errno;
}

// All or none.
void move_interrupts(const fs::path& root, const std::vector<Interrupt>& interrupts,
                     const std::vector<int>& cores) {
  for (std::size_t i = 0; i < interrupts.size(); ++i) {
    const int code = write_affinity(affinity_file(root, interrupts[i]), {cores[i % cores.size()]});
    if (code == 0) continue;
    bool is_undone = true;
    for (std::size_t k = 0; k < i; ++k)
      is_undone =
          write_affinity(affinity_file(root, interrupts[k]), interrupts[k].cores) == 0 && is_undone;
    detail::fail(
        "interrupt {} cannot be moved: {}{}; {}", interrupts[i].number,
        detail::system_message(code),
        code == EACCES                 ? " (this needs root)"
        : code == EIO || code == EPERM ? " (the kernel may manage it)"
                                       : "",
        is_undone ? "all are where they were" : "and some before it could not be put back");
  }
}

Value::Map interrupt_map(const Interrupt& each) {
  return {{"irq", each.number},
          {"name", each.name},
          {"count", each.count},
          {"cores", Value::List(each.cores.begin(), each.cores.end())}};
}

}  // namespace

void getirq(const HostArguments& arguments) {
  const Host host(arguments.root);
  const std::vector<int> present = host.all_cores();
  Table table({{"IRQ"}, {"NAME", true}, {"CORES", true}, {"NUMA NODE"}, {"COUNT"}, {"MOST ON"}});
  Value::List list;
  for (const Interrupt& each : chosen_interrupts(arguments)) {
    std::set<int> nodes;
    for (const int core : each.cores) {
      if (std::ranges::binary_search(present, core))
        std::ranges::copy(host.numa_nodes_of(core), std::inserter(nodes, nodes.end()));
    }
    table.add({std::to_string(each.number), each.name, core_list(each.cores),
               core_list({nodes.begin(), nodes.end()}), std::to_string(each.count),
               each.busiest ? std::to_string(*each.busiest) : ""});
    Value::Map map = interrupt_map(each);
    map.insert({{"numa_nodes", Value::List(nodes.begin(), nodes.end())},
                {"busiest_core", each.busiest ? Value(*each.busiest) : Value()}});
    list.emplace_back(std::move(map));
  }
  if (arguments.json) return fmt::print("{}\n", Value(list).to_json(2));
  Lines lines;
  table.append_to(lines);
  if (const std::vector<int> local = local_cores(arguments); !local.empty())
    lines.push_back(
        {fmt::format("The cores nearest to {} are {}", arguments.device, core_list(local))});
  print(lines);
}

void setirq(const HostArguments& arguments) {
  if (arguments.device.empty()) throw command::UsageError("the interface's name is empty");
  const std::vector<Interrupt> interrupts = chosen_interrupts(arguments);
  const std::vector<int> local = local_cores(arguments);
  const bool wants_local = arguments.cores == std::vector<std::string>{"local"};
  if (wants_local && local.empty())
    detail::fail("the kernel does not say which cores are nearest to {}", arguments.device);
  const std::vector<int> cores =
      Host(arguments.root)
          .parse_cores(wants_local ? std::vector{core_list(local)} : arguments.cores);
  if (!local.empty() &&
      std::ranges::any_of(cores, [&](int core) { return std::ranges::count(local, core) == 0; }))
    detail::warn("the cores nearest to {} are {}, and others are slower to reach", arguments.device,
                 core_list(local));
  if (!arguments.dry_run) move_interrupts(arguments.root, interrupts, cores);

  Table table({{"IRQ"}, {"NAME", true}, {"FROM", true}, {"TO", true}});
  Value::List list;
  for (std::size_t i = 0; i < interrupts.size(); ++i) {
    const int core = cores[i % cores.size()];
    table.add({std::to_string(interrupts[i].number), interrupts[i].name,
               core_list(interrupts[i].cores), std::to_string(core)});
    Value::Map map = interrupt_map(interrupts[i]);
    map.insert({{"to", core}, {"moved", !arguments.dry_run}});
    list.emplace_back(std::move(map));
  }
  if (arguments.json) return fmt::print("{}\n", Value(list).to_json(2));
  Lines lines;
  table.append_to(lines);
  if (arguments.dry_run) lines.push_back({"Nothing was changed: this is a dry run."});
  print(lines);
}

}  // namespace bifrost::monitor
