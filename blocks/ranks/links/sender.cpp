#include <bifrost/blocks/ranks/links/pieces.hpp>
#include <bifrost/blocks/ranks/links/sender.hpp>
#include <bifrost/blocks/ranks/transport/polling.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/gap_values.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::ranks {
namespace {

// MPI would pile small messages up at a slow receiver without end, so now and then one has to be
// taken before it counts as sent.
constexpr Index most_unconfirmed_nbyte = 256 << 10;
constexpr Index least_counted_nbyte = 4 << 10;

}  // namespace

void Sender::on_added() {
  member_ = &Member::of(Graph::of(*this));
  member_->declare({link_name_, type(), name()});
  publish_log("link", {{"name", link_name_}});
}

void Sender::on_run_start() {
  const Link link = member_->await_link(link_name_);
  tag_ = link.tag;
  for (const int rank : link.receivers) routes_.push_back({rank});
  outbox_.emplace(member_->transport());
  publish_log("link", {{"name", link_name_}, {"to", ranks_text(link.receivers)}});
}

void Sender::await_sent() {
  const Waiting waiting(WaitFor::output);
  poll_until([&] { return outbox_->is_empty(); }, cancel_token());
}

void Sender::tell(const Route& route, const Note& note) {
  outbox_->post(route.rank, tag_, {}, nullptr);
  outbox_->post(route.rank, tag_, note);
}

void Sender::tell_all(const Note& note) {
  for (const Route& route : routes_) tell(route, note);
  await_sent();
}

void Sender::on_sequence(const Header& input) {
  position_ = axis_ ? cutting_axis(input, *axis_) : input.frame_axis();
  claim_.reset();
  if (axis_ || input.nringlet() > 1) {
    claim_ = claim_memory(
        nbyte_of(input.dtype, input.shape(input.gulp_nframe)) * (axis_ ? 1 : std::ssize(routes_)),
        "the pieces that are being sent");
  }
  std::vector<Header> pieces(routes_.size(), input);
  for (std::size_t i = 0; i < routes_.size() && axis_; ++i) {
    routes_[i].share = share_of(input, position_, static_cast<Index>(i), std::ssize(routes_));
    pieces[i] = piece_of(input, position_, routes_[i].share);
  }
  for (std::size_t i = 0; i < routes_.size(); ++i)
    tell(routes_[i], {{"header", pieces[i].to_map()}});
  has_sent_header_ = true;
  await_sent();
}

void Sender::send_piece(Route& route, const ReadGulp& in, Transport::Done done) {
  ArrayView piece = in.data();
  std::vector<Gap> gaps;
  if (axis_) {
    piece = piece.slice(position_, route.share.begin, route.share.end);
    for (const Gap& gap : in.gaps()) append_gap(gaps, gap, position_, route.share);
    for (Gap& gap : gaps) gap.box.begin[position_] -= route.share.begin;
  } else {
    gaps.assign(in.gaps().begin(), in.gaps().end());
  }
  if (!gaps.empty()) tell(route, {{"gaps", gaps_to_value(gaps)}});
  if (piece.is_contiguous() && piece.bit_offset() == 0) {
    const std::span bytes(piece.data(), static_cast<std::size_t>(piece.nbyte()));
    return outbox_->post(route.rank, tag_, bytes, in.memory(), done);
  }
  const std::span bytes = route.staging.bytes(piece.nbyte());
  copy_on_host(piece, ArrayView(bytes.data(), piece.dtype(), piece.shape()));
  outbox_->post(route.rank, tag_, bytes, route.staging.memory(), done);
}

void Sender::on_data(const ReadGulp& in) {
  unconfirmed_nbyte_ += std::max(in.data().nbyte(), least_counted_nbyte);
  const bool confirms = unconfirmed_nbyte_ >= most_unconfirmed_nbyte;
  if (confirms) unconfirmed_nbyte_ = 0;
  // Each starts with its neighbour, so that they do not all send to one rank at once.
  const std::size_t first = member_->transport().rank() + 1;
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    send_piece(routes_[(first + i) % routes_.size()], in,
               confirms ? Transport::Done::when_taken : Transport::Done::when_sent);
  }
  await_sent();
}

// In a check, each receiver takes one note: a header, or this.
void Sender::on_abort() noexcept {
  if (mode() == RunMode::run || has_sent_header_ || cancel_token().stop_requested()) return;
  try {
    on_input_end();
  } catch (const std::exception&) {
    Graph::of(*this).fail_with(std::current_exception());
  }
}

}  // namespace bifrost::detail::ranks
