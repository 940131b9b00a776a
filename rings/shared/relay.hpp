#pragma once

#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/writer.hpp>

namespace bifrost::detail {

class Storage;

/// Writes one sequence of a ring with no copy, by showing its readers the memory of a shared ring.
/// The guaranteed guest that lends it stays as far back as they may.
class Relay {
 public:
  /// Both have their sequence open, whose first byte here is byte `origin` there.
  Relay(RingWriter& writer, RingReader& guest, Index origin);

  /// Waits until the readers have said what they need, and says whether the shared ring has that.
  bool fits(Index gulp_nbyte);
  /// Waits for room and for a gulp, and passes on as many as there are. Returns their bytes, which
  /// are 0 at the end of the sequence.
  Index pass_on(Index nbyte);
  /// Ends the sequence, and waits until the readers have let go of the memory.
  void finish();

 private:
  Index window_for(Index nbyte) const;
  void await_room(Index nbyte);
  void adopt_storage();

  WriterState& writer_;
  ReaderState& guest_;
  /// The guest's offsets less ours.
  Index shift_;
  Index largest_span_ = 0;
  std::shared_ptr<Storage> adopted_;
  std::vector<Gap> gaps_;
};

}  // namespace bifrost::detail
