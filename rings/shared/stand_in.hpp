#pragma once

#include <bifrost/rings/local_reader.hpp>
#include <bifrost/rings/shared/line.hpp>

namespace bifrost::detail::shared {

/// Holds a guest's place in the writer's process, and answers its questions. Nothing that the guest
/// says or does makes the writer fail.
class StandIn {
 public:
  StandIn(std::shared_ptr<RingState> ring, Descriptor socket, bool admits_guaranteed)
      : ring_(std::move(ring)),
        line_(std::move(socket), [] {}),
        admits_guaranteed_(admits_guaranteed) {}

  /// Returns when the guest has gone, or after `dismiss`.
  void serve() noexcept;

  // These are safe from any thread.
  void dismiss() const { line_.hang_up(); }
  bool is_attached() const { return is_attached_; }
  bool is_guaranteed() const { return is_guaranteed_; }
  bool has_seen_end() const { return has_seen_end_; }
  bool has_left() const { return has_left_; }

 private:
  Message answer(const Message& question, std::vector<int>& files);
  Message admit(const Message& question, std::vector<int>& files);
  Message open(const Message& question);
  Message describe_storage(std::vector<int>& files);
  Message make_room(Index nbyte);

  std::shared_ptr<RingState> ring_;
  Line line_;
  bool admits_guaranteed_;
  std::unique_ptr<LocalReader> reader_;
  std::atomic<bool> is_attached_ = false;
  std::atomic<bool> is_guaranteed_ = false;
  std::atomic<bool> has_seen_end_ = false;
  std::atomic<bool> has_left_ = false;
};

}  // namespace bifrost::detail::shared
