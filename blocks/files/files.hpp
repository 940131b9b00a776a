#pragma once

#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost {

using Paths = std::vector<std::filesystem::path>;

struct ReadOptions {
  /// 0 chooses about a mebibyte.
  Index gulp_nframe = 0;
  /// Widen SIGPROC samples of fewer than 8 bits to bytes.
  bool unpack = true;
  /// In Hz, for files that do not state it.
  std::optional<double> sample_rate{};
  /// Whether files that continue one another make one sequence. By default they do in the formats
  /// whose recorders split a scan: GUPPI RAW, DADA, PSRFITS, VDIF and the LWA's.
  std::optional<bool> join{};
  /// For DADA: the order of time, frequency, polarisation and antenna, slowest first, such as "TPF"
  /// or, for heaps of 256 samples, "TPFT256".
  std::string order{};
  /// Reads on as the last file grows, until it has not for so many seconds.
  std::optional<double> follow{};
  /// For files that do not state them: the centre of the first channel, the step to the next, which
  /// is negative for a lower sideband, and the time of the first sample.
  std::optional<double> first_mhz{};
  std::optional<double> step_mhz{};
  std::string start_utc{};
  /// For bare samples with no header: their type and axes, such as "ci8,freq=64,pol=2".
  std::string binary{};
};

struct WriteOptions {
  /// The folder, which is made if need be. A file there is named after its sequence, without the
  /// folders in that name.
  std::string path{};
  /// The whole name of the file, in place of that.
  std::string filename{};
  /// The bits per stored component, if not those of the stream. Values that do not fit are an
  /// error.
  std::optional<Index> nbits{};
  /// The samples in a block of GUPPI RAW, a row of PSRFITS or a frame of VDIF; and the blocks in
  /// each numbered file of a GUPPI scan.
  std::optional<Index> block_nsample{};
  std::optional<Index> blocks_per_file{};
  /// For serialize: the bytes in each data file. A negative number sets no limit.
  Index max_file_size = Index{1} << 30;
  /// If the pipeline fails, leave what was written under its temporary name: for data that cannot
  /// be had again.
  bool keep_partial = false;
  /// Multiplies the values by this, and rounds and clips them to what is stored.
  std::optional<double> scale{};
  /// For DADA: "TFP" or "TPF", in place of the stream's order.
  std::string order{};
  /// For FBH5: bitshuffle and LZ4, which other programs need a plug-in to read.
  bool compress = false;
  /// For `binary_write`: the extension, without its dot.
  std::string file_ext = "out";
  /// How many samples will come, if that is known. Blocks are then sized to need no padding.
  std::optional<Index> expected_nsample{};
};

/// One file, or several that continue one another.
class FileRecording : public Recording {
 public:
  const Header& header() const final { return header_; }
  Index nframe() const final { return nframe_; }

  /// Such as "guppi", "sigproc" or "lwa-drx".
  const std::string& format() const { return format_; }
  const Paths& paths() const { return paths_; }
  /// The bits per component in the file, which may be fewer than in the header's type.
  int stored_nbit() const { return stored_nbit_; }
  /// The name of the type in the file, such as "u2".
  std::string stored_type() const;
  /// Whether the file says when it starts. If not, its times count from 0.
  bool has_start_time() const { return has_start_time_; }
  /// Whether the values are the stored ones, which fit in `stored_nbit` bits. To tell, it may have
  /// to look at the whole file.
  virtual bool gives_stored_values() { return true; }
  /// Whether it must read frames to find their gaps.
  virtual bool searches_for_gaps() const { return false; }
  /// Whether the file's own structure shows that its end is missing. Not every format tells.
  virtual bool is_cut_short() const { return false; }

 protected:
  Header header_;
  Index nframe_ = 0;
  std::string format_;
  Paths paths_;
  int stored_nbit_ = 0;
  /// If it is not the header's.
  std::optional<DType::Kind> stored_kind_;
  bool has_start_time_ = false;
};

/// Recognises the format by content. Throws unless each file continues the one before it.
std::unique_ptr<FileRecording> open_files(const Paths& paths, const ReadOptions& options = {});

}  // namespace bifrost
