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
  /// Whether files that continue one another make one sequence. By default only GUPPI RAW does.
  std::optional<bool> join{};
  /// For DADA: "TFP" or "TPF", the order of time, frequency and polarisation, slowest first.
  std::string order{};
};

struct WriteOptions {
  /// The folder. A file there is named after its sequence, without the folders in that name.
  std::string path{};
  /// The whole name of the file, in place of that.
  std::string filename{};
  /// The bits per stored component, if not those of the stream. Values that do not fit are an
  /// error.
  std::optional<Index> nbits{};
  /// For GUPPI RAW: the samples in a block, and the blocks in each numbered file of a scan.
  std::optional<Index> block_nsample{};
  std::optional<Index> blocks_per_file{};
  /// For serialize: the bytes in each data file. A negative number sets no limit.
  Index max_file_size = Index{1} << 30;
  /// If the pipeline fails, leave what was written under its temporary name: for data that cannot
  /// be had again.
  bool keep_partial = false;
};

/// One file, or several that continue one another.
class FileRecording : public Recording {
 public:
  const Header& header() const final { return header_; }
  Index nframe() const final { return nframe_; }

  /// "guppi", "sigproc", "dada", "serialize", "wav" or "npy".
  const std::string& format() const { return format_; }
  const Paths& paths() const { return paths_; }
  /// The bits per component in the file, which may be fewer than in the header's type.
  int stored_nbit() const { return stored_nbit_; }
  /// Whether the file says when it starts. If not, its times count from 0.
  bool has_start_time() const { return has_start_time_; }

 protected:
  Header header_;
  Index nframe_ = 0;
  std::string format_;
  Paths paths_;
  int stored_nbit_ = 0;
  bool has_start_time_ = false;
};

/// Recognises the format by content. Throws unless each file continues the one before it.
std::unique_ptr<FileRecording> open_files(const Paths& paths, const ReadOptions& options = {});

}  // namespace bifrost
