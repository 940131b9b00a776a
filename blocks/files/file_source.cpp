#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

std::string source_type(std::string_view format) {
  if (format == "serialize") return "deserialize";
  if (format == "binary") return "binary_read";
  return fmt::format("read_{}", format == "guppi" ? "guppi_raw" : format);
}

class FileSource final : public RecordingSource {
 public:
  FileSource(const FileFormat* format, Paths paths, const ReadOptions& options)
      : format_(format), paths_(std::move(paths)), options_(options) {}

  std::string type() const override {
    return source_type(format_ == nullptr ? "file" : format_->name);
  }

  void on_added() override {
    for (const auto& path : paths_) protect_input(file_behind(path));
  }

  std::unique_ptr<Recording> next_recording() override {
    if (options_.follow && options_.join != false) return follow_the_rest();
    // A mistyped last name should not wait for the other files to be processed.
    if (nopened_ == 0 && !options_.follow) {
      for (const auto& path : paths_) const InputFile readable(file_behind(path));
    }
    JoinableRecording::Pointer stream = ahead_ ? std::move(ahead_) : open_next(options_);
    while (stream && options_.join.value_or(format_of(*stream).is_split)) {
      ahead_ = open_next(options_after(*stream, options_));
      if (!ahead_ || !stream->obstacle_to(*ahead_).empty()) break;
      JoinableRecording& first = *stream;
      stream = first.joined(std::move(stream), std::move(ahead_));
    }
    return stream;
  }

 private:
  JoinableRecording::Pointer open_next(ReadOptions options) {
    if (nopened_ == paths_.size()) return nullptr;
    const std::filesystem::path& path = paths_[nopened_++];
    if (nopened_ < paths_.size()) options.follow.reset();
    return open_joined({path}, options, format_, stop_token());
  }

  JoinableRecording::Pointer follow_the_rest() {
    if (std::exchange(nopened_, paths_.size()) == paths_.size()) return nullptr;
    return open_joined(paths_, options_, format_, stop_token());
  }

  const FileFormat* format_;
  Paths paths_;
  ReadOptions options_;
  std::size_t nopened_ = 0;
  JoinableRecording::Pointer ahead_;
};

class OneRecording final : public RecordingSource {
 public:
  explicit OneRecording(std::unique_ptr<Recording> recording) : recording_(std::move(recording)) {
    if (const auto* files = dynamic_cast<const FileRecording*>(recording_.get())) {
      type_ = source_type(format_of(*files).name);
      paths_ = files->paths();
    }
  }

  std::string type() const override { return type_; }
  void on_added() override {
    for (const auto& path : paths_) protect_input(path);
  }
  std::unique_ptr<Recording> next_recording() override { return std::move(recording_); }

 private:
  std::unique_ptr<Recording> recording_;
  std::string type_ = "read_recording";
  Paths paths_;
};

}  // namespace

std::unique_ptr<Block> file_source(const FileFormat* format, Paths paths,
                                   const ReadOptions& options) {
  return std::make_unique<FileSource>(format, std::move(paths), options);
}

std::unique_ptr<Block> recording_source(std::unique_ptr<Recording> recording) {
  return std::make_unique<OneRecording>(std::move(recording));
}

}  // namespace bifrost::detail
