#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/header/value.hpp>

namespace bifrost::detail::tdms {

struct Properties {
  Value::Map values;
  /// In Unix seconds.
  std::map<std::string, Rational, std::less<>> times;
};

/// Blocks of samples that follow one another in the file. Each has `block_nframe` of each channel,
/// the channels either taking turns or one after another.
struct Run {
  Index first_frame;
  Index nblock;
  Index block_nframe;
  Index offset;
  bool is_interleaved;
  bool is_big_endian;

  Index end_frame() const { return first_frame + nblock * block_nframe; }
};

/// A file whose channels have one type, and are written together.
struct Contents {
  /// Those of the file, then of groups, then of channels; the first to have a name keeps it.
  Properties properties;
  Index nchannel = 0;
  DType dtype;
  std::vector<Run> runs;
  bool is_cut_short = false;
};

/// It warns if the file is cut short, and gives the frames that are whole.
Contents read_segments(const InputFile& file);

}  // namespace bifrost::detail::tdms
