#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/array/gap_list.hpp>

namespace bifrost::detail {

/// A recording that the files after it may be added to.
class JoinableRecording : public FileRecording {
 public:
  using Pointer = std::unique_ptr<JoinableRecording>;

  /// Why `next` does not continue this recording; empty if it does.
  virtual std::string obstacle_to(const JoinableRecording& next) const;
  /// `self` is this recording, and there is no obstacle to `next`.
  virtual Pointer joined(Pointer self, Pointer next);
  /// Closes files until `will_read` needs them.
  virtual void rest() = 0;
  /// This is `earlier`, opened again after it has grown. It must cut its samples into the same
  /// frames.
  virtual void keep_frames_of(const Header& /*earlier*/) {}

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override;
  /// Sets the gulp, and whatever the options say and the file does not.
  void complete_header(const ReadOptions& options);

 protected:
  JoinableRecording(std::string format, const std::filesystem::path& path);
  JoinableRecording(const JoinableRecording&) = default;

  /// The part of `obstacle_to` that is not about when they start and end.
  std::string difference_from(const JoinableRecording& next) const;
  /// For a `next` that starts so many seconds late.
  static std::string time_obstacle(const Rational& jump);

  /// Sets the scale of the first axis, and the keys that follow from it.
  void set_times(const std::optional<Rational>& start, const Rational& step);
  /// Sets `nframe_` to the whole frames in `nbyte` bytes, and warns of what is left over.
  void count_frames(Index nbyte, Index frame_nbit, std::optional<Index> claimed);
  /// The header has been given a last axis of length 1.
  virtual void on_new_axis() {}
  /// Takes a header that we wrote, whose times are exact.
  void adopt_header(Header header);

  GapList gaps_;

 private:
  void place_band(const ReadOptions& options);
};

struct FileFormat {
  std::string_view name;
  std::string_view title;
  /// For writing.
  std::vector<std::string_view> extensions;
  /// Null for a format that is not recognised.
  bool (*matches)(const InputFile& file);
  JoinableRecording::Pointer (*open)(InputFile file, const ReadOptions& options);
  /// Null for one that is only read.
  std::unique_ptr<Block> (*make_sink)(WriteOptions options);
  /// Whether recorders split a scan into several files.
  bool is_split = false;
};

template <bool (*matches)(std::string_view first_bytes)>
bool by_first_bytes(const InputFile& file) {
  return matches(file.read_text(0, 4096));
}

const FileFormat& guppi_format();
const FileFormat& vdif_format();
const FileFormat& lwa_format();
const FileFormat& psrfits_format();
const FileFormat& fbh5_format();
const FileFormat& prodml_format();
const FileFormat& tdms_format();
const FileFormat& binary_format();
const FileFormat& sigproc_format();
const FileFormat& dada_format();
const FileFormat& serialize_format();
const FileFormat& wav_format();
const FileFormat& npy_format();
const FileFormat& waterfall_format();

/// The file to open for a name: itself, except that "NAME.bf" stands for "NAME.bf.json".
std::filesystem::path file_behind(const std::filesystem::path& name);

/// Throws if `expected` is given and the file is of another format.
JoinableRecording::Pointer open_file(const std::filesystem::path& path, const ReadOptions& options,
                                     const FileFormat* expected = nullptr);

/// The same for several that must continue one another. With `options.follow` it goes on with the
/// last as that grows, and first waits for it to hold a sample.
JoinableRecording::Pointer open_joined(const Paths& paths, const ReadOptions& options,
                                       const FileFormat* expected = nullptr,
                                       const std::stop_token& stop = {});
/// The steps of that.
JoinableRecording::Pointer open_file(InputFile file, const ReadOptions& options,
                                     const FileFormat* expected);
void append_recording(JoinableRecording::Pointer& stream, JoinableRecording::Pointer next);
/// The options for a file that is to continue `stream`.
ReadOptions options_after(const JoinableRecording& stream, ReadOptions options);

/// The format of what `FileRecording::format` names.
const FileFormat& format_of(const FileRecording& recording);
const FileFormat& format_for_extension(const std::filesystem::path& path);
const FileFormat& format_named(std::string_view name);

}  // namespace bifrost::detail
