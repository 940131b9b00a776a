#pragma once

#include <bifrost/blocks/dump/history.hpp>
#include <bifrost/blocks/files/formats.hpp>

namespace bifrost::detail::dump {

/// One request, from when it is admitted until it is answered. The dump block feeds it chunks, and
/// a thread of its own writes them.
class Job {
 public:
  Job(DumpRequest request, Dump::Reply reply)
      : request_(std::move(request)), reply_(std::move(reply)) {}

  /// Works out the range, and takes its part of the past. Throws to refuse.
  void admit(const History& history);
  /// Takes its part of the stream's next chunk.
  void feed(const ChunkPointer& chunk);
  void end_sequence();
  void end_stream();
  /// Stops waiting for frames, unless it is for a sequence.
  void give_up();
  std::chrono::steady_clock::time_point asked_at() const { return asked_at_; }
  /// Whether `write` has something to do.
  bool is_ready();
  bool has_backlog();

  /// Returns when the whole range has been fed and written.
  DumpAnswer write(const std::filesystem::path& folder, const FileFormat& format);
  void reply(const DumpAnswer& answer) const noexcept;

 private:
  struct Part {
    ChunkPointer chunk;
    Range frames;
  };
  class Source;

  void find_range(const History& history);
  void find_sequence(const History& history);
  /// Returns whether the chunk reaches the end of the range.
  bool take(const ChunkPointer& chunk);

  bool has_passed(const Chunk& newest) const;
  /// Waits for one. Nothing once all have been taken.
  std::optional<Part> next_part();
  void write_file(const std::filesystem::path& path, const FileFormat& format,
                  std::optional<Part>& part, DumpAnswer& answer);
  void conclude(DumpAnswer& answer);

  DumpRequest request_;
  Dump::Reply reply_;
  std::chrono::steady_clock::time_point asked_at_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Part> parts_;
  bool is_fed_ = false;
  Rational start_;
  Rational end_;
  /// For a request by name, once it has been seen.
  std::shared_ptr<const Passage> passage_;
  std::vector<History::Span> expired_;
  std::optional<Rational> latest_;
  /// Why the frames after `latest_` are missing, if they are.
  std::string_view shortfall_;
  std::string error_;
};

}  // namespace bifrost::detail::dump
