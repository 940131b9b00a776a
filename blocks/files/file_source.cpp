#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

std::string source_type(std::string_view format) {
  if (format == "serialize") return "deserialize";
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
    // A mistyped last name should not wait for the other files to be processed.
    if (nopened_ == 0) {
      for (const auto& path : paths_) const InputFile readable(file_behind(path));
    }
    JoinableRecording::Pointer stream = ahead_ ? std::move(ahead_) : open_next();
    while (stream && options_.join.value_or(stream->format() == guppi_format().name)) {
      ahead_ = open_next();
      if (!ahead_ || !stream->obstacle_to(*ahead_).empty()) break;
      JoinableRecording& first = *stream;
      stream = first.joined(std::move(stream), std::move(ahead_));
    }
    return stream;
  }

 private:
  JoinableRecording::Pointer open_next() {
    return nopened_ < paths_.size() ? open_file(paths_[nopened_++], options_, format_) : nullptr;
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
      type_ = source_type(files->format());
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
