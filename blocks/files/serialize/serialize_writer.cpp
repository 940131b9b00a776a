#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/serialize/data_files.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::serialize {
namespace {

namespace fs = std::filesystem;

class SerializeSink final : public FileSink {
 public:
  explicit SerializeSink(WriteOptions options) : FileSink("serialize", std::move(options)) {}

 private:
  void begin(const Header& header) override {
    refuse_narrowing("serialize");
    if (header.frame_axis() > 1)
      fail(
          "serialize takes at most one axis before the frame axis, but the stream is {}: merge "
          "them",
          header.summary());
    stem_ = choose_path(".bf");
    if (stem_.extension() != ".bf") stem_ += ".bf";
    description_ = &create_at(stem_.string() + ".json");
    description_->write(header.to_json(4));
    description_->flush();
    files_.clear();
  }

  void write(const ReadGulp& gulp) override {
    const Header& header = gulp.header();
    const Index nbyte = gulp.nframe() * header.frame_nbit() / 8;
    const Index limit = options().max_file_size;
    if (!files_.empty() && limit >= 0 && file_nbyte_ + nbyte > limit) {
      for (OutputFile* file : files_) file->sync();
      publish_gaps();
      replace_earlier_run();
      for (OutputFile* file : std::exchange(files_, {})) complete(*file);
    }
    if (files_.empty()) {
      for (Index ringlet = 0; ringlet < header.nringlet(); ++ringlet)
        files_.push_back(&create_at(data_path(stem_, header, gulp.first_frame(), ringlet)));
      file_nbyte_ = 0;
    }
    for (Index ringlet = 0; ringlet < header.nringlet(); ++ringlet) {
      const ArrayView frames =
          header.frame_axis() == 0 ? gulp.data() : gulp.data().slice(0, ringlet, ringlet + 1);
      files_[ringlet]->write(frames.data(), nbyte);
    }
    file_nbyte_ += nbyte;
  }

  // Data files of the same name would be read as part of this sequence.
  void replace_earlier_run() {
    if (description_ == nullptr) return;
    description_->sync();
    for (const DataFile& old : data_files(stem_)) {
      std::error_code error;
      if (fs::remove(old.path, error); error)
        fail("{}: cannot replace it: {}", old.path.string(), error.message());
    }
    complete(*std::exchange(description_, nullptr));
  }

  void finish() override {
    for (OutputFile* file : files_) file->sync();
    replace_earlier_run();
  }

  fs::path stem_;
  OutputFile* description_ = nullptr;
  std::vector<OutputFile*> files_;
  Index file_nbyte_ = 0;
};

}  // namespace

fs::path data_path(const fs::path& stem, const Header& header, Index first_frame, Index ringlet) {
  if (header.frame_axis() == 0) return fmt::format("{}.{:012}.dat", stem.string(), first_frame);
  return fmt::format("{}.{:012}.{:0{}}.dat", stem.string(), first_frame, ringlet,
                     std::to_string(header.nringlet() - 1).size());
}

std::vector<DataFile> data_files(const fs::path& stem) {
  const std::string start = stem.filename().string() + ".";
  const std::string_view end = ".dat";
  std::vector<DataFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(stem.has_parent_path() ? stem.parent_path() : ".", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.size() <= start.size() + end.size() || !name.starts_with(start) ||
        !name.ends_with(end))
      continue;
    const std::string numbers = name.substr(start.size(), name.size() - start.size() - end.size());
    const std::size_t dot = numbers.find('.');
    const auto frame = parse_integer(numbers.substr(0, dot));
    const auto ringlet = dot == std::string::npos ? -1 : parse_integer(numbers.substr(dot + 1));
    if (numbers.find_first_not_of("0123456789.") == std::string::npos && frame && ringlet)
      files.push_back({entry->path(), *frame, *ringlet});
  }
  if (error) fail("{}: cannot list its folder: {}", stem.string(), error.message());
  std::ranges::sort(files, {},
                    [](const DataFile& file) { return std::pair(file.ringlet, file.first_frame); });
  return files;
}

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<SerializeSink>(std::move(options));
}

}  // namespace bifrost::detail::serialize
