#pragma once

#include <bifrost/blocks/dump/dump.hpp>
#include <condition_variable>
#include <deque>
#include <mutex>

namespace bifrost::detail::dump {

/// A sequence that has passed through.
struct Passage {
  Header header;
  /// In seconds, or in frames if it has no times.
  Scale times;
  bool has_times = false;
};

/// A run of frames.
struct Chunk {
  std::shared_ptr<const Passage> passage;
  Range frames;
  /// Null if they could not be kept, and `loss` then says why.
  std::shared_ptr<const Array> memory{};
  ArrayView data{};
  std::vector<Gap> gaps{};
  std::string_view loss{};

  Rational start() const { return passage->times.at(frames.begin); }
  Rational end() const { return passage->times.at(frames.end); }
};

using ChunkPointer = std::shared_ptr<const Chunk>;

/// Buffers for chunks, up to a limit. They come back when nothing refers to them any more.
class Pool {
 public:
  /// Buffers of another size are freed as they come back.
  void resize(Index buffer_nbyte, Index nbuffer, Space space);
  /// Null at the limit.
  std::shared_ptr<const Array> take();
  /// Waits until there is one to take, but no longer than that.
  void await_return(std::chrono::milliseconds time);

 private:
  void give_back(Array buffer);

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Array> free_;
  Index buffer_nbyte_ = 0;
  Index limit_nbyte_ = 0;
  Index lent_nbyte_ = 0;
  Space space_ = Space::system;
};

/// The recent chunks, oldest first.
class History {
 public:
  struct Span {
    Rational start;
    Rational end;
  };

  const std::deque<ChunkPointer>& chunks() const { return chunks_; }
  /// The times that have been dropped, as far as they are remembered.
  const std::deque<Span>& expired() const { return expired_; }

  /// Drops as many old ones as leave `length`, which is in the unit of the chunk's times.
  void add(ChunkPointer chunk, const Rational& length);
  /// Drops the oldest ones, up to the first that frees memory. Returns false if none would.
  bool free_some();

 private:
  void drop_oldest();

  std::deque<ChunkPointer> chunks_;
  std::deque<Span> expired_;
  Rational length_;
};

}  // namespace bifrost::detail::dump
