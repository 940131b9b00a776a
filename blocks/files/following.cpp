#include <bifrost/blocks/files/following.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/log_routing.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <condition_variable>
#include <set>

namespace bifrost::detail {
namespace {

/// Opens the files anew whenever the last has changed, so no reader needs a way to grow. Until the
/// last time, readers see `follow` in their options, and hold back what may still change.
class GrowingFiles {
 public:
  GrowingFiles(Paths paths, ReadOptions options, const FileFormat* expected)
      : paths_(std::move(paths)), options_(std::move(options)), expected_(expected) {
    paths_.back() = file_behind(paths_.back());
    for (std::size_t i = 0; i + 1 < paths_.size(); ++i) {
      const InputFile readable(file_behind(paths_[i]));
    }
  }

  bool has_ended() const { return has_ended_; }

  /// Null if a stop is requested.
  JoinableRecording::Pointer next_state(const std::stop_token& stop) {
    for (; !stop.stop_requested(); pause(stop)) {
      const auto now = Clock::now();
      if (const Stamp stamp = take_stamp(); stamp != stamp_) {
        stamp_ = stamp;
        changed_at_ = now;
        if (auto grown = try_to_open()) return grown;
      } else if (std::chrono::duration<double>(now - changed_at_).count() >= *options_.follow) {
        has_ended_ = true;
        return open();
      }
    }
    return nullptr;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Stamp = std::pair<Index, Index>;

  // The size and the time of the last change.
  Stamp take_stamp() {
    if (std::error_code absent; !last_) {
      if (!std::filesystem::exists(paths_.back(), absent)) return {};
      last_.emplace(paths_.back());
    }
    Stamp stamp = last_->stamp();
    if (last_->path().extension() != ".json") return stamp;
    // The samples of a serialized stream are in files beside it.
    std::error_code gone;
    const std::string stem = last_->path().stem().string();
    for (const auto& entry :
         std::filesystem::directory_iterator(absolute(last_->path()).parent_path(), gone)) {
      if (entry.path().filename().string().starts_with(stem))
        stamp.first += static_cast<Index>(entry.file_size(gone));
    }
    return stamp;
  }

  void pause(const std::stop_token& stop) const {
    const Waiting waiting;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const Clock::duration shortest = std::chrono::milliseconds(20);
    std::condition_variable_any().wait_for(lock, stop, std::max(shortest, opening_took_),
                                           [] { return false; });
  }

  // A header may be half written.
  JoinableRecording::Pointer try_to_open() {
    try {
      return open();
    } catch (const Error&) {
      return nullptr;
    }
  }

  JoinableRecording::Pointer open() {
    const auto start = Clock::now();
    JoinableRecording::Pointer stream;
    std::optional<HeldMessages> held(std::in_place);
    ReadOptions options = options_;
    for (const auto& path : paths_) {
      const bool is_last = &path == &paths_.back();
      options.follow = is_last && !has_ended_ ? options_.follow : std::nullopt;
      // By descriptor, since a recorder may rename the file that it has finished.
      InputFile file = is_last && last_ ? last_->as_it_is_now() : InputFile(file_behind(path));
      append_recording(stream, open_file(std::move(file), options, expected_));
      options = options_after(*stream, options_);
    }
    const auto messages = std::move(held->messages);
    held.reset();
    for (const auto& [severity, text] : messages) {
      // What has a count in it describes a state that will pass.
      const bool may_pass = text.find("bytes") != text.npos || text.find("cut short") != text.npos;
      if ((has_ended_ || !may_pass) && said_.insert(text).second) log(severity, text);
    }
    opening_took_ = Clock::now() - start;
    return stream;
  }

  Paths paths_;
  ReadOptions options_;
  const FileFormat* expected_;
  std::optional<InputFile> last_;
  Stamp stamp_{};
  Clock::time_point changed_at_ = Clock::now();
  Clock::duration opening_took_{};
  std::set<std::string> said_;
  bool has_ended_ = false;
};

class Following final : public JoinableRecording {
 public:
  Following(GrowingFiles files, Pointer state)
      : JoinableRecording(*state), files_(std::move(files)), state_(std::move(state)) {
    if (header_.gulp_nframe > 0) return;
    // Small enough that a slow stream is not held up for long.
    header_.gulp_nframe = (1 << 20) / nbyte_of(header_.dtype, header_.shape(1));
    if (const Axis& frames = header_.axes[header_.frame_axis()];
        frames.scale && frames.scale->step > 0 && is_time_unit(frames.unit)) {
      const Rational tenth = 1 / (10 * frames.scale_in("s").step);
      header_.gulp_nframe = std::min<Rational>(header_.gulp_nframe, tenth).floor();
    }
    header_.gulp_nframe = std::max<Index>(1, header_.gulp_nframe);
  }

  Shape storage_order() const override { return state_->storage_order(); }
  Index window_nframe() const override { return header_.gulp_nframe; }
  bool searches_for_gaps() const override { return state_->searches_for_gaps(); }
  bool gives_stored_values() override {
    return stored_type() == header_.dtype.name() || !header_.dtype.is_floating();
  }
  void rest() override { state_->rest(); }
  void will_read(Range frames) override { state_->will_read(frames); }
  void read(const Box& box, const ArrayView& out) const override { state_->read(box, out); }
  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    state_->collect_gaps(frames, gaps);
  }

  void await_frames(Index end, const std::stop_token& stop) override {
    while (nframe_ < end && !files_.has_ended()) {
      state_->rest();
      Pointer grown = files_.next_state(stop);
      if (!grown) return;
      grown->keep_frames_of(header_);
      const Header& now = grown->header();
      const std::string name = paths_.back().string();
      if (now.dtype != header_.dtype || now.axes != header_.axes) {
        fail("{}: while it was followed, its start, band or shape changed: {} became {}", name,
             header_.summary(), now.summary());
      }
      if (grown->nframe() < nframe_ && files_.has_ended())
        fail("{}: the file shrank while it was being read", name);
      if (grown->nframe() < nframe_) continue;
      state_ = std::move(grown);
      nframe_ = state_->nframe();
    }
  }

 private:
  GrowingFiles files_;
  Pointer state_;
};

}  // namespace

JoinableRecording::Pointer follow_files(const Paths& paths, const ReadOptions& options,
                                        const FileFormat* expected, const std::stop_token& stop) {
  GrowingFiles files(paths, options, expected);
  JoinableRecording::Pointer state;
  do {
    state.reset();
    state = files.next_state(stop);
    if (!state) return nullptr;
  } while (state->nframe() == 0 && !files.has_ended());
  return std::make_unique<Following>(std::move(files), std::move(state));
}

}  // namespace bifrost::detail
