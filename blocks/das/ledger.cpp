#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/das/ledger.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::das {
namespace {

std::vector<std::string> conventions_of(const Graph& graph, const Wiring& wiring,
                                        bool is_compatible) {
  bool has_level = false;
  bool has_down_wave = false;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const GraphNode& node = graph.nodes[i];
    if (!wiring.is_needed[i] || !node.command.is_built_in) continue;
    has_level |= is_band_level(node.command.name, node.arguments);
    has_down_wave |= node.is("down_wave");
  }
  std::vector<std::string> lines;
  if (has_level) {
    lines.push_back(
        is_compatible
            ? fmt::format(
                  "band levels are distpy's, which depend on its boxes of {} loci, and are no RMS",
                  graph.box_size)
            : "band levels are the corrected ones, the samples' RMS; --distpy-compat gives "
              "distpy's");
  }
  if (has_down_wave) {
    lines.emplace_back(is_compatible
                           ? "down_wave is distpy's, which gives the same waves as up_wave"
                           : "down_wave is the corrected one, the opposite of up_wave; "
                             "--distpy-compat gives distpy's");
  }
  return lines;
}

bool uses_gpu(const Graph& graph, const Options& options) {
  const auto copies = [](const GraphNode& node) { return node.is("to_gpu"); };
  if (std::ranges::none_of(graph.nodes, copies)) return false;
  return options.use_gpu ? *options.use_gpu : detail::cuda::available();
}

}  // namespace

Ledger::Ledger(const std::filesystem::path& system_file, const Options& given)
    : options(given),
      system(system_file),
      graph(system.graph, given.commands),
      wiring(graph, uses_gpu(graph, given)) {
  report_.conventions = conventions_of(graph, wiring, options.distpy_compat);
}

std::shared_ptr<const Recipe> Ledger::recipe_for(Field chunk, bool is_remnant) {
  constexpr std::size_t most_kept = 8;
  if (options.double_precision) chunk.dtype = DType("f64").with_complex(chunk.dtype.is_complex());
  for (const auto& recipe : recipes_) {
    if (recipe->is_for(chunk) && recipe->is_for_remnants == is_remnant) return recipe;
  }
  Call settings{.out_directory = system.out_directory, .is_remnant = is_remnant};
  if (options.distpy_compat) settings.compat_box = graph.box_size;
  auto recipe = std::make_shared<const Recipe>(graph, wiring, chunk, settings);
  if (recipes_.size() == most_kept) recipes_.pop_back();
  return recipes_.emplace_back(std::move(recipe));
}

std::filesystem::path Ledger::output_of(std::size_t writer, const std::string& chunk_name) const {
  const GraphNode& node = graph.nodes[writer];
  return system.out_directory / node.directory / (chunk_name + node.extension());
}

std::uint64_t Ledger::begin(Entry entry) {
  const std::lock_guard lock(mutex_);
  under_way_.emplace(++nbegun_, std::move(entry));
  return nbegun_;
}

Ledger::Entry Ledger::entry(const Header& header) const {
  const std::lock_guard lock(mutex_);
  return under_way_.at(header.time_tag.value());
}

void Ledger::note_damage(std::uint64_t number, const std::string& cause) {
  std::unique_lock lock(mutex_);
  Entry& damaged = under_way_.at(number);
  if (std::exchange(damaged.is_damaged, true)) return;
  const Entry copy = damaged;
  lock.unlock();
  note_failure(copy.file, fmt::format("chunk {}: {}", copy.name, cause));
}

bool Ledger::attempt(const Header& header, std::size_t node, FunctionRef<void()> work) {
  if (entry(header).is_damaged) return false;
  try {
    work();
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    if (graph.nodes[node].command.is_built_in) throw;
    note_damage(header.time_tag.value(),
                fmt::format("{}: {}", graph.nodes[node].title(), error.what()));
    return false;
  }
}

void Ledger::note_written(std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  Entry& written = under_way_.at(number);
  if (++written.nwritten < graph.writers.size()) return;
  if (!written.is_damaged) ++report_.nprocessed;
  under_way_.erase(number);
}

void Ledger::note_skipped() {
  const std::lock_guard lock(mutex_);
  ++report_.nskipped;
}

void Ledger::note_failure(const std::filesystem::path& file, const std::string& message) {
  const std::string name = file.string();
  const std::string line =
      message.find(name) == std::string::npos ? name + ": " + message : message;
  detail::warn("{}", line);
  const std::lock_guard lock(mutex_);
  failures_.emplace(file, line);
}

void Ledger::forget_failures(const std::filesystem::path& file) {
  const std::lock_guard lock(mutex_);
  failures_.erase(file);
}

Report Ledger::report() const {
  const std::lock_guard lock(mutex_);
  Report result = report_;
  for (const auto& [file, line] : failures_) result.failures.push_back(line);
  return result;
}

}  // namespace bifrost::das
