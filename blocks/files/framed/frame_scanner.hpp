#pragma once

#include <bifrost/blocks/files/io/file_chain.hpp>
#include <bifrost/blocks/net/field.hpp>
#include <functional>

namespace bifrost::detail::framed {

using net::Bytes;
using net::Word;

/// What the header of a frame says of its place.
struct Mark {
  Index ticks = 0;
  Index source = 0;
  /// Whatever must stay the same for a source, such as its tuning.
  Word mode = 0;
  bool is_invalid = false;
};

/// How a file is cut into frames of one size.
struct Framing {
  Index header_nbyte = 0;
  Index frame_nbyte = 0;
  /// Returns false if those bytes are no header like that of the first frame.
  std::function<bool(Bytes header, Mark& mark)> read_mark{};
};

/// Some bytes of a file, and the whole frames that start in them.
struct Slab {
  struct Frame : Mark {
    const std::byte* payload;
  };

  net::Buffer memory{};
  /// Within that.
  Bytes bytes{};
  std::vector<Frame> frames{};
  /// Where the next slab starts, and whether a frame ends there.
  Index end = 0;
  bool ends_in_step = false;
};

/// Finds the frames in files, past whatever lies between them. A frame that is cut short is left
/// out.
class FrameScanner {
 public:
  FrameScanner(InputFile file, Framing framing);

  Framing& framing() { return framing_; }
  const Framing& framing() const { return framing_; }
  FileChain& files() { return files_; }
  Index size() const { return files_.size(); }

  /// Fills a slab with about `nbyte` bytes. `is_in_step` says that a frame ends at `position`.
  void scan(Index position, bool is_in_step, Index nbyte, Slab& slab);
  /// The marks of the frames that start in those bytes, in the order of the file.
  std::vector<Mark> survey(Range bytes);
  /// A position shortly before the frames reach that time.
  Index position_before(Index ticks);

 private:
  bool is_header(Bytes bytes, Index place, Mark& mark) const;
  Index find_frame(Bytes bytes, Range places) const;
  void load(Index position, Index nbyte, Slab& slab);
  bool scan_undamaged(Index position, Index nframe, Slab& slab);

  FileChain files_;
  Framing framing_;
};

}  // namespace bifrost::detail::framed
