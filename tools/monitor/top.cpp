#include <fmt/format.h>

#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/screen.hpp>
#include <bifrost/tools/monitor/wording.hpp>

namespace bifrost::monitor {
namespace {

/// The blocks of one thread. Those that share a kernel are one entry, with their sums.
using Thread = std::vector<BlockStatus>;

struct Order {
  std::string_view name;
  char key;
  double (*weight)(const BlockStatus&);
};

constexpr std::array<Order, 8> orders{{
    {"order", 'o', nullptr},
    {"name", 'n', nullptr},
    {"load", 'l', [](const BlockStatus& block) { return block.recent.load; }},
    {"acquire", 'a', [](const BlockStatus& block) { return block.recent.acquire; }},
    {"reserve", 'r', [](const BlockStatus& block) { return block.recent.reserve; }},
    {"process", 'p', [](const BlockStatus& block) { return block.recent.process; }},
    {"throughput", 't',
     [](const BlockStatus& block) {
       return std::max(block.recent.bytes_in, block.recent.bytes_out);
     }},
    {"lost", 'x', [](const BlockStatus& block) { return static_cast<double>(block.lost); }},
}};

struct Sorting {
  const Order* order;
  bool is_reversed = false;
};

std::vector<Thread> threads_of(const PipelineStatus& status) {
  std::vector<Thread> threads;
  for (const BlockStatus& block : status.blocks) {
    if (threads.empty() || threads.back().front().thread != block.thread) threads.emplace_back();
    Thread& thread = threads.back();
    const auto kernel = std::ranges::find(thread, block.merged_into, &BlockStatus::name);
    if (block.merged_into.empty() || kernel == thread.end()) {
      thread.push_back(block);
      continue;
    }
    // A row's `merged_into` lists those that it stands for.
    kernel->merged_into += "+" + block.name;
    for (const auto member :
         {&RecentStatus::reserve, &RecentStatus::process, &RecentStatus::bytes_out})
      kernel->recent.*member += block.recent.*member;
  }
  return threads;
}

void sort_threads(std::vector<Thread>& threads, const Sorting& sorting) {
  std::ranges::sort(threads, {}, [&](const Thread& thread) {
    double most = 0;
    for (const BlockStatus& block : thread)
      most = std::max(most, sorting.order->weight != nullptr ? sorting.order->weight(block) : 0);
    return std::tuple(-most, sorting.order->name == "name" ? thread.front().name : "",
                      thread.front().thread);
  });
  if (sorting.is_reversed) std::ranges::reverse(threads);
}

std::string_view brace(std::size_t place, std::size_t count) {
  if (count == 1) return "";
  if (place == 0) return has_unicode() ? "┌ " : "/ ";
  if (place + 1 == count) return has_unicode() ? "└ " : "\\ ";
  return has_unicode() ? "│ " : "| ";
}

// With only a few long gulps to count, the parts of those at either end blur it.
std::string gulp_time(const RecentStatus& recent) {
  if (recent.gulps <= 0) return "";
  const double milliseconds = 1e3 * recent.process / recent.gulps;
  return milliseconds > 200 ? fmt::format("~{:.0f}", 100 * std::round(milliseconds / 100))
                            : fmt::format("{:.3f}", milliseconds);
}

std::vector<std::string> block_cells(const BlockStatus& block, std::string_view mark, bool is_first,
                                     bool is_last) {
  const RecentStatus& recent = block.recent;
  const auto rate = [](double nbyte) { return nbyte > 0 ? brief_bytes(nbyte) : ""; };
  const std::string core = !block.cores.empty() ? core_list(block.cores)
                           : block.last_core    ? fmt::format("~{}", *block.last_core)
                                                : "";
  return {fmt::format("{}{}{}", mark, block.name, block.merged_into),
          core,
          block.gpu ? std::to_string(*block.gpu) : "",
          block.finished ? "done" : percent(recent.load),
          bar(recent.load),
          is_first ? percent(recent.acquire) : "",
          is_last || recent.reserve > 0 ? percent(recent.reserve) : "",
          percent(recent.process),
          gulp_time(recent),
          rate(recent.bytes_in),
          rate(recent.bytes_out),
          block.lost <= 0     ? ""
          : block.best_effort ? fmt::format("({})", block.lost)
                              : std::to_string(block.lost)};
}

Table block_table(const PipelineStatus& status, const Sorting& sorting) {
  Table table({{"  BLOCK", true},
               {"CORE", false, 2},
               {"GPU", false, 2},
               {"LOAD"},
               {"", true, 5},
               {"ACQUIRE", false, 1},
               {"RESERVE", false, 1},
               {"PROCESS"},
               {"MS/GULP", false, 4},
               {"IN/S"},
               {"OUT/S", false, 3},
               {"LOST"}});
  std::vector<Thread> threads = threads_of(status);
  sort_threads(threads, sorting);
  for (const Thread& thread : threads) {
    for (std::size_t i = 0; i < thread.size(); ++i) {
      const BlockStatus& block = thread[i];
      const bool is_slowest = block.name == status.bottleneck;
      table.add(
          block_cells(block, fmt::format("{} {}", is_slowest ? '>' : ' ', brace(i, thread.size())),
                      i == 0, i + 1 == thread.size() && !block.outputs.empty()),
          is_losing(block) ? Style::bad
          : is_slowest     ? Style::warning
                           : Style::plain);
    }
  }
  return table;
}

std::string reader_name(const ReaderStatus& reader) {
  if (reader.pid) return fmt::format("(PID {})", *reader.pid);
  return reader.block.empty() ? fmt::format("(tap {})", reader.id) : reader.block;
}

Table ring_table(const PipelineStatus& status) {
  Table table({{"  RING", true},
               {"SPACE", true, 1},
               {"SIZE"},
               {"FILL"},
               {"", true, 2},
               {"READER", true},
               {"LAG"},
               {"LOST"}});
  for (const RingStatus& ring : status.rings) {
    const auto size = [&](Index nbyte) {
      return brief_bytes(static_cast<double>(nbyte) * static_cast<double>(ring.nringlet));
    };
    std::vector<std::string> cells{"  " + ring.name, std::string(to_string(ring.space)),
                                   size(ring.capacity_nbyte)};
    if (ring.readers.empty()) {
      table.add(cells);
      continue;
    }
    cells.insert(cells.end(), {percent(ring.fill()), bar(ring.fill())});
    for (const ReaderStatus& reader : ring.readers) {
      cells.insert(cells.end(), {reader_name(reader), size(reader.lag_nbyte),
                                 reader.lost_nbyte > 0 ? size(reader.lost_nbyte) : ""});
      table.add(cells);
      cells.assign(5, "");
    }
  }
  return table;
}

Lines top_lines(const std::vector<Process>& processes, const Sorting& sorting, int width) {
  Lines lines;
  for (const Process& process : processes) {
    for (const Report& report : process.reports) {
      const PipelineStatus& status = report.status;
      append_title(lines, process, report);
      lines.push_back(
          {bottleneck_text(status), status.bottleneck.empty() ? Style::good : Style::warning});
      const bool has_lost = std::ranges::any_of(status.blocks, [](const BlockStatus& block) {
        return block.lost > 0 && !block.best_effort;
      });
      if (has_lost || !report.is_from_logs)
        lines.push_back({loss_text(status), std::ranges::any_of(status.blocks, is_losing)
                                                ? Style::bad
                                            : has_lost ? Style::warning
                                                       : Style::good});
      for (const BlockStatus& block : status.blocks) {
        if (const std::string silence = silence_text(block); !silence.empty())
          lines.push_back({silence, Style::warning});
      }
      block_table(status, sorting).append_to(lines, width);
      if (!status.rings.empty()) ring_table(status).append_to(lines, width);
    }
  }
  return lines.empty() ? Lines{nothing_runs} : lines;
}

std::string sorting_keys(const Sorting& sorting) {
  std::string text = "sort:";
  for (const Order& order : orders) {
    const std::string name = order.name[0] == order.key
                                 ? std::string(order.name)
                                 : fmt::format("{}={}", order.key, order.name);
    text += &order == sorting.order ? fmt::format(" [{}{}]", name, sorting.is_reversed ? "^" : "")
                                    : " " + name;
  }
  return text;
}

}  // namespace

std::vector<std::string> sort_names() {
  std::vector<std::string> names(orders.size());
  std::ranges::transform(orders, names.begin(), &Order::name);
  return names;
}

void like_top(const WatchArguments& arguments) {
  Sorting sorting{std::ranges::find(orders, arguments.sort, &Order::name)};
  show({.draw = [&](const std::vector<Process>& processes,
                    int width) { return top_lines(processes, sorting, width); },
        .print_json = print_json,
        .keys = [&] { return sorting_keys(sorting); },
        .on_key =
            [&](int key) {
              const Order* order = std::ranges::find(orders, key, &Order::key);
              if (order != orders.end())
                sorting = {order, order == sorting.order && !sorting.is_reversed};
            }},
       arguments);
}

}  // namespace bifrost::monitor
