#include <fcntl.h>
#include <sys/stat.h>

#include <bifrost/blocks/pipeline/status/rates.hpp>
#include <bifrost/core/host/descriptor.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/process_logs.hpp>
#include <sstream>

namespace bifrost::monitor {
namespace {

namespace fs = std::filesystem;

class Log {
 public:
  explicit Log(const fs::path& path) {
    const std::optional<SmallFile> file = read_small_file(path);
    if (!file) return;
    age_s = file->age_s;
    std::istringstream lines(file->text);
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t colon = line.find(':'); colon != std::string::npos)
        values_[std::string(detail::trim(line.substr(0, colon)))] =
            detail::trim(line.substr(colon + 1));
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
  std::string text(const std::string& key) const { return has(key) ? values_.at(key) : ""; }
  /// From 0 up.
  double number(const std::string& key) const {
    return std::clamp(detail::parse_number(text(key)).value_or(0), 0.0, 0x1p62);
  }
  Index whole(const std::string& key) const { return static_cast<Index>(number(key)); }
  /// The values of KEY0, KEY1 and so on.
  std::vector<std::string> numbered(const std::string& key) const {
    std::vector<std::string> items;
    while (has(key + std::to_string(items.size())))
      items.push_back(text(key + std::to_string(items.size())));
    return items;
  }
  std::vector<int> places(const std::string& key) const {
    std::vector<int> found;
    for (const std::string& item : numbered(key)) {
      if (const Index number = detail::parse_integer(item).value_or(-1);
          number >= 0 && number < 1 << 20)
        found.push_back(static_cast<int>(number));
    }
    return found;
  }

  double age_s = std::numeric_limits<double>::max();

 private:
  std::map<std::string, std::string> values_;
};

Value::Map counters_of(const Log& stats, const std::string& name) {
  if (!stats.has("ngood_bytes")) return {};
  if (name.find("transmit") != std::string::npos || name.find("writer") != std::string::npos)
    return {{"packets_sent", stats.whole("nvalid")}, {"bytes_sent", stats.whole("nvalid_bytes")}};
  const Index packet_nbyte =
      std::max<Index>(1, stats.whole("nvalid_bytes") / std::max<Index>(1, stats.whole("nvalid")));
  return {{"packets_good", stats.whole("ngood_bytes") / packet_nbyte},
          {"bytes_good", stats.whole("ngood_bytes")},
          {"packets_missing", stats.whole("nmissing_bytes") / packet_nbyte},
          {"lost_npacket", stats.whole("nmissing_bytes") / packet_nbyte},
          {"packets_late", stats.whole("nlate")},
          {"packets_invalid", stats.whole("ninvalid")}};
}

void add_logged_block(const fs::path& folder, Report& report) {
  const Log perf(folder / "perf");
  const Log stats(folder / "stats");
  const Log in(folder / "in");
  const Log out(folder / "out");
  if (!perf.has("process_time") && !stats.has("ngood_bytes") && !in.has("nring") &&
      !out.has("nring"))
    return;
  report.age_s = std::min({report.age_s, perf.age_s, stats.age_s, in.age_s, out.age_s});

  BlockStatus& block = report.status.blocks.emplace_back();
  block.name = block.type = folder.filename().string();
  block.thread = static_cast<int>(report.status.blocks.size()) - 1;
  const Log bind(folder / "bind");
  block.cores = bind.places("core");
  if (const std::vector<int> gpus = bind.places("gpu"); !gpus.empty()) block.gpu = gpus.front();
  for (const std::string& ring : in.numbered("ring")) block.inputs.push_back({ring});
  for (const std::string& ring : out.numbered("ring")) block.outputs.push_back({ring});
  block.counters = counters_of(stats, block.name);
  detail::count_loss(block);

  const double total =
      perf.number("acquire_time") + perf.number("reserve_time") + perf.number("process_time");
  if (total <= 0) return;
  block.recent.load = block.recent.process = perf.number("process_time") / total;
  block.recent.acquire = perf.number("acquire_time") / total;
  block.recent.reserve = perf.number("reserve_time") / total;
  block.recent.gulps = 1 / total;
}

void connect_rings(const fs::path& folder, PipelineStatus& status) {
  for (BlockStatus& writer : status.blocks) {
    for (OutputStatus& output : writer.outputs) {
      const Log log(folder / fs::path(output.ring).filename());
      output.space = log.text("space") == "cuda"        ? Space::cuda
                     : log.text("space") == "cuda_host" ? Space::cuda_host
                                                        : Space::system;
      RingStatus& ring = status.rings.emplace_back(
          RingStatus{output.ring, output.space, std::min(log.whole("stride"), Index{1} << 42),
                     std::clamp<Index>(log.whole("nringlet"), 1, 1 << 20)});
      if (const Index node = detail::parse_integer(log.text("binding")).value_or(-1);
          node >= 0 && node < 1 << 20)
        ring.numa_nodes = {static_cast<int>(node)};
      for (BlockStatus& reader : status.blocks) {
        for (InputStatus& input : reader.inputs)
          input.block = input.ring == output.ring ? writer.name : input.block;
      }
    }
  }
}

}  // namespace

std::vector<fs::path> entries_of(const fs::path& folder) {
  constexpr std::size_t most_entries = 4096;
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error);
       !error && entry != fs::directory_iterator() && found.size() < most_entries;
       entry.increment(error)) {
    if (std::error_code gone; !entry->is_symlink(gone)) found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

std::optional<SmallFile> read_small_file(const fs::path& path) {
  constexpr off_t largest_nbyte = 8 << 20;
  const detail::Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      facts.st_size > largest_nbyte)
    return std::nullopt;
  std::string text(facts.st_size, '\0');
  text.resize(std::max<ssize_t>(0, read(file.get(), text.data(), text.size())));
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const double written =
      static_cast<double>(facts.st_mtim.tv_sec) + 1e-9 * static_cast<double>(facts.st_mtim.tv_nsec);
  return SmallFile{std::move(text), std::max(0.0, now.count() - written)};
}

std::optional<Report> report_from_logs(const fs::path& folder,
                                       const std::set<std::string>& covered) {
  Report report{
      {.name = "process logs", .state = "running"}, std::numeric_limits<double>::max(), true};
  for (const fs::path& top : entries_of(folder)) {
    if (covered.contains(top.filename().string()) || top.filename() == "rings") continue;
    add_logged_block(top, report);
    for (const fs::path& inner : entries_of(top)) add_logged_block(inner, report);
  }
  if (report.status.blocks.empty()) return std::nullopt;
  connect_rings(folder / "rings", report.status);
  report.status.bottleneck = detail::bottleneck_of(report.status.blocks);
  return report;
}

}  // namespace bifrost::monitor
