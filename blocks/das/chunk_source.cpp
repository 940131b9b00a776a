#include <bifrost/blocks/das/blocks.hpp>
#include <bifrost/blocks/das/folder.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/log_routing.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <deque>

namespace bifrost::das {
namespace {

/// If its samples cannot be read, it gives zeros and tells the ledger, so that the run goes on.
class ChunkRecording final : public Recording {
 public:
  ChunkRecording(Ledger& ledger, const Chunk& chunk, const std::shared_ptr<const Recipe>& recipe)
      : ledger_(ledger),
        samples_(chunk.samples),
        number_(ledger.begin({chunk.name, chunk.file, chunk.unix_seconds, recipe})) {
    const Field& field = recipe->steps[0].result;
    header_ = {.dtype = field.dtype,
               .axes = {{"chunk"}, {"locus", field.rows.length}, {"time", field.columns.length}},
               .name = chunk.name,
               .time_tag = number_,
               .gulp_nframe = 1};
  }

  const Header& header() const override { return header_; }
  Index nframe() const override { return 1; }

  void will_read(Range /*frames*/) override {
    if (!std::exchange(is_loaded_, true)) attempt([&] { samples_->load(); });
  }

  void read(const Box& box, const ArrayView& out) const override {
    const Box part{{box.begin[1], box.begin[2]}, {box.extent[1], box.extent[2]}};
    attempt([&] { samples_->read(part, out.reinterpreted(out.dtype(), part.extent)); });
    if (is_damaged_) detail::fill_zero(out);
  }

 private:
  void attempt(FunctionRef<void()> reading) const {
    try {
      if (!is_damaged_) reading();
    } catch (const Error& error) {
      is_damaged_ = true;
      ledger_.note_damage(number_, error.what());
    }
  }

  Ledger& ledger_;
  std::shared_ptr<ChunkSamples> samples_;
  std::uint64_t number_;
  Header header_;
  bool is_loaded_ = false;
  mutable std::atomic<bool> is_damaged_ = false;
};

class ChunkSource final : public RecordingSource {
 public:
  explicit ChunkSource(std::shared_ptr<Ledger> ledger)
      : ledger_(std::move(ledger)),
        reader_(ledger_->system),
        folder_(ledger_->system.input, reader_) {
    detail::concerning(ledger_->system.graph.string(), [&] { check_graph(); });
    if (!ledger_->options.follow && folder_.list().empty())
      detail::fail("{} has no .npy, .h5 or .tdms files of samples", ledger_->system.input.string());
  }

  std::string type() const override { return "read_chunks"; }
  Value::Map counters() const override {
    const Report report = ledger_->report();
    return {{"chunks_skipped", report.nskipped}, {"chunks_failed", report.failures.size()}};
  }

  std::unique_ptr<Recording> next_recording() override {
    while (!stop_token().stop_requested()) {
      if (!chunks_.empty()) {
        const Chunk chunk = std::move(chunks_.front());
        chunks_.pop_front();
        if (auto recording = recording_of(chunk)) return recording;
      } else if (!files_.empty()) {
        open_next_file();
      } else if (!find_files()) {
        break;
      }
    }
    return nullptr;
  }

 private:
  // Its warnings come when it is processed.
  Field first_field_in(const std::filesystem::path& file) const {
    const detail::HeldMessages unheard;
    return ChunkReader(reader_).chunks_in(file).at(0).field;
  }

  // One odd chunk is that chunk's fault. If none fits, it is the graph's.
  void check_graph() {
    constexpr int most_tries = 16;
    std::optional<std::string> first_misfit;
    int ntry = 0;
    for (const std::filesystem::path& file : folder_.list()) {
      std::optional<Field> field;
      try {
        field = first_field_in(file);
        return void(ledger_->recipe_for(*field));
      } catch (const Error& error) {
        if (field && !first_misfit) first_misfit = error.what();
      }
      if (field && ++ntry == most_tries) break;
    }
    if (first_misfit) throw Error(*first_misfit);
    if (!folder_.list().empty())
      detail::warn("no chunk can be read, so the graph is not checked against one");
    // Without a chunk, only the sample rate may be known.
    try {
      if (ledger_->system.sample_rate) ledger_->recipe_for(reader_.typical_field());
    } catch (const detail::BeyondNyquist&) {
      throw;
    } catch (const Error& error) {
      log(Severity::notice,
          fmt::format("the graph does not fit a typical chunk: {}", error.what()));
    }
  }

  // Returns false when no more will come.
  bool find_files() {
    const std::optional<double> patience = ledger_->options.follow;
    if (!patience && std::exchange(has_looked_, true)) return false;
    auto last_news = std::chrono::steady_clock::now();
    do {
      std::ranges::move(folder_.take_new(patience.has_value()), std::back_inserter(files_));
      if (!files_.empty() || !patience) return true;
      const auto now = std::chrono::steady_clock::now();
      if (folder_.has_unsettled()) last_news = now;
      if (std::chrono::duration<double>(now - last_news).count() >= *patience) return false;
    } while (sleep_for(std::chrono::milliseconds(250)));
    return false;
  }

  void open_next_file() {
    const std::filesystem::path file = std::move(files_.front());
    files_.pop_front();
    ledger_->forget_failures(file);
    try {
      std::ranges::move(reader_.chunks_in(file), std::back_inserter(chunks_));
      if (chunks_.back().ends_early)
        detail::fail("the file is cut short, and only what it holds is processed");
    } catch (const Error& error) {
      ledger_->note_failure(file, error.what());
    }
  }

  // Throws if another file has given a chunk of that name.
  void claim_name(const Chunk& chunk) {
    constexpr std::size_t most_remembered = 1 << 16;
    const auto [claim, is_new] = files_by_name_.try_emplace(chunk.name, chunk.file);
    if (claim->second != chunk.file) detail::fail("{} has that time too", claim->second.string());
    if (files_by_name_.size() > most_remembered) files_by_name_.erase(files_by_name_.begin());
  }

  // A healthy file may end with too few samples for a filter or a band.
  std::shared_ptr<const Recipe> recipe_of(const Chunk& chunk) {
    try {
      return ledger_->recipe_for(chunk.field, chunk.is_remnant());
    } catch (const Error& error) {
      if (!chunk.is_remnant() || chunk.is_first) throw;
      detail::warn("{}: its last {} samples are left out: {}", chunk.file.string(),
                   chunk.field.columns.length, error.what());
      return nullptr;
    }
  }

  // Null if it is done, or cannot be.
  std::unique_ptr<Recording> recording_of(const Chunk& chunk) {
    const auto is_written = [&](std::size_t writer) {
      std::error_code ignored;
      const std::filesystem::path output = ledger_->output_of(writer, chunk.name);
      // A remnant grows with its file.
      return is_regular_file(output, ignored) &&
             (!chunk.is_remnant() ||
              last_write_time(output, ignored) > last_write_time(chunk.file, ignored));
    };
    try {
      claim_name(chunk);
      if (std::ranges::all_of(ledger_->graph.writers, is_written)) {
        ledger_->note_skipped();
      } else if (const auto recipe = recipe_of(chunk)) {
        return std::make_unique<ChunkRecording>(*ledger_, chunk, recipe);
      }
    } catch (const Error& error) {
      ledger_->note_failure(chunk.file, fmt::format("{}: chunk {}: {}", chunk.file.string(),
                                                    chunk.name, error.what()));
    }
    return nullptr;
  }

  std::shared_ptr<Ledger> ledger_;
  ChunkReader reader_;
  InputFolder folder_;
  bool has_looked_ = false;
  std::deque<std::filesystem::path> files_;
  std::deque<Chunk> chunks_;
  std::map<std::string, std::filesystem::path> files_by_name_;
};

}  // namespace

std::unique_ptr<Block> chunk_source(std::shared_ptr<Ledger> ledger) {
  return std::make_unique<ChunkSource>(std::move(ledger));
}

}  // namespace bifrost::das
