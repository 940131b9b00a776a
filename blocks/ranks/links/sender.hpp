#pragma once

#include <bifrost/blocks/ranks/job/member.hpp>
#include <bifrost/core/array/allocation.hpp>

namespace bifrost::detail::ranks {

/// Memory for one message at a time, which only grows.
class Staging {
 public:
  std::span<std::byte> bytes(Index nbyte) {
    if (nbyte > nbyte_) memory_ = allocate(nbyte_ = nbyte);
    return {memory_.get(), static_cast<std::size_t>(nbyte)};
  }
  const std::shared_ptr<std::byte>& memory() const { return memory_; }

 private:
  std::shared_ptr<std::byte> memory_;
  Index nbyte_ = 0;
};

/// Sends a stream to each receiver of a link: whole, or with an axis, a piece of it. A message is
/// dense frames, except that an empty one announces a note: a header, the next frames' gaps, or an
/// end.
class Sender final : public SinkBlock {
 public:
  Sender(std::string link, std::optional<AxisRef> axis)
      : link_name_(std::move(link)), axis_(std::move(axis)) {}

  std::string type() const override { return axis_ ? "scatter" : "send"; }
  // At the usual gulp, that also earns the ring huge pages, which are quicker to pin.
  std::optional<Index> usual_buffer_factor(Index gulp_nbyte) const override {
    return std::max<Index>(4, (Index{1} << 20) / gulp_nbyte);
  }
  void on_added() override;
  void on_run_start() override;
  void on_sequence(const Header& input) override;
  void on_data(const ReadGulp& in) override;
  void on_lost_data(const ReadGulp& in) override { on_data(in); }
  void on_sequence_end() override { tell_all({{"end", "sequence"}}); }
  void on_input_end() override {
    tell_all({{"end", "stream"}, {"stopped", stop_token().stop_requested()}});
  }
  void on_abort() noexcept override;

 private:
  struct Route {
    int rank;
    Range share{};
    Staging staging{};
  };

  void tell(const Route& route, const Note& note);
  void tell_all(const Note& note);
  void send_piece(Route& route, const ReadGulp& in, Transport::Done done);
  void await_sent();

  std::string link_name_;
  std::optional<AxisRef> axis_;
  Member* member_ = nullptr;
  int tag_ = 0;
  std::vector<Route> routes_;
  std::optional<Outbox> outbox_;
  /// The axis that is cut, or else the frame axis.
  int position_ = 0;
  std::shared_ptr<void> claim_;
  bool has_sent_header_ = false;
  Index unconfirmed_nbyte_ = 0;
};

}  // namespace bifrost::detail::ranks
