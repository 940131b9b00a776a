#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/files/narrowing.hpp>
#include <list>
#include <set>

namespace bifrost::detail {

/// What every file writer shares: naming, finishing or discarding, and the report of gaps.
class FileSink : public SinkBlock {
 public:
  FileSink(std::string type, WriteOptions options)
      : type_(std::move(type)), options_(std::move(options)), narrow_(options_.scale) {}

  std::string type() const final { return type_; }
  void on_sequence(const Header& input) final;
  void on_data(const ReadGulp& in) final;
  /// Zeros stand in, so that later samples keep their times.
  void on_lost_data(const ReadGulp& in) final { on_data(in); }
  void on_sequence_end() final;
  void on_abort() noexcept final;

 protected:
  virtual void begin(const Header& header) = 0;
  virtual void write(const ReadGulp& gulp) = 0;
  virtual void finish() {}
  /// Lets go of anything that uses the files, which are about to be discarded.
  virtual void abandon() noexcept {}

  /// Whether the format marks lost samples itself, and needs no report beside it.
  virtual bool holds_gaps() const { return false; }

  const WriteOptions& options() const { return options_; }
  Narrowing& narrowing() { return narrow_; }
  /// For a format that keeps the stream's values and type: throws if the options would change them.
  void refuse_narrowing(std::string_view format) const;
  /// For a format that goes back to its header at the end.
  static void refuse_pipe(const OutputFile& file, std::string_view format);

  /// Opens a file for this sequence. `part` tells several apart, and goes before the extension.
  OutputFile& create(std::string_view extension, std::string_view part = "");
  /// The two halves of that, for a format whose files are named after one of them.
  std::filesystem::path choose_path(std::string_view extension, std::string_view part = "");
  OutputFile& create_at(const std::filesystem::path& path);
  /// Gives a file its name before the sequence ends.
  void complete(OutputFile& file);

  /// For a sink that completes some files before the sequence ends: before it does.
  void publish_gaps();

 private:
  void keep_drafts() noexcept;
  void record(const Gap& gap);
  /// Null if there is nowhere to put one.
  OutputFile* gap_file();
  void flush_gaps();
  void report_gaps();

  std::string type_;
  WriteOptions options_;
  Narrowing narrow_;
  Header header_;
  std::list<OutputFile> files_;
  std::set<std::filesystem::path> paths_used_;
  std::filesystem::path first_path_;

  std::optional<OutputFile> gap_file_;
  /// The latest gap waits here, in case the next gulp extends it.
  std::vector<Gap> gaps_;
  double missing_nframe_ = 0;
  Index nframe_ = 0;
};

}  // namespace bifrost::detail
