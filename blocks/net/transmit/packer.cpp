#include <bifrost/blocks/net/transmit/packer.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail::net {
namespace {

constexpr Index largest_datagram_nbyte = 65'507;

bool overlap(const Box& a, const Box& b) {
  for (int axis = 0; axis < a.begin.rank(); ++axis) {
    if (a.end(axis) <= b.begin[axis] || b.end(axis) <= a.begin[axis]) return false;
  }
  return true;
}

}  // namespace

Packer::Packer(Sending sending, const Header& input, Index ndestination)
    : sending_(std::move(sending)),
      placement_(sending_.axes.header(), sending_.extent),

      ndestination_(ndestination),
      part_nbyte_(sending_.part_nbyte > 0 ? std::min(sending_.part_nbyte, placement_.source_nbyte())
                                          : placement_.source_nbyte()),
      nparts_(divide_up(placement_.source_nbyte(), part_nbyte_)),
      sends_in_place_(placement_.is_contiguous() && sending_.recode == nullptr &&
                      sending_.trailer_nbyte == 0),
      left_(input.dtype, sending_.axes.header().shape(placement_.nframe())) {
  const Index nbyte = std::max(packet_nbyte(), std::ssize(sending_.announcement));
  if (nbyte > largest_datagram_nbyte)
    fail("a packet would have {} bytes, but UDP takes {}", nbyte, largest_datagram_nbyte);
  if (placement_.nsource() % ndestination != 0)
    fail("{} sources cannot be shared evenly among {} addresses", placement_.nsource(),
         ndestination);
}

void Packer::pack(const ReadGulp& gulp, Index batch_npacket, Send send) {
  for (const Gap& gap : gulp.gaps()) {
    if (gap.missing == 1) lost_.push_back(sending_.axes.arrange(gap.box));
  }
  ArrayView rest = sending_.axes.arrange(gulp.data());
  const auto take = [&](Index count) {
    const ArrayView front = rest.slice(0, 0, count);
    rest = rest.slice(0, count, rest.shape()[0]);
    return front;
  };
  const auto set_aside = [&] {
    const Index count = std::min(rest.shape()[0], set_nframe() - nleft_);
    copy_on_host(take(count), left_.slice(0, nleft_, nleft_ + count));
    nleft_ += count;
  };
  if (nleft_ > 0) set_aside();
  if (nleft_ == set_nframe()) {
    pack_sets(left_, batch_npacket, send);
    nleft_ = 0;
  }
  if (const Index nframe = rest.shape()[0] / set_nframe() * set_nframe(); nframe > 0) {
    Scratch scratch;
    pack_sets(converted(take(nframe), rest.dtype(), natural_order(rest.rank()), scratch),
              batch_npacket, send);
  }
  if (rest.shape()[0] > 0) set_aside();
  std::erase_if(lost_, [&](const Box& box) { return box.end(0) <= nset_ * set_nframe(); });
}

bool Packer::is_lost(Index source) const {
  const Box own = placement_.box(nset_, source);
  return std::ranges::any_of(lost_, [&](const Box& box) { return overlap(box, own); });
}

Bytes Packer::payload_of(const ArrayView& frames, Index set, Index source) {
  const std::byte* start = frames.data() + set * placement_.set_nbyte();
  const auto nbyte = static_cast<std::size_t>(placement_.source_nbyte());
  if (sends_in_place_) return {start + placement_.offset(source), nbyte};
  std::byte* payload = payloads_.data() + payloads_used_;
  payloads_used_ += placement_.source_nbyte() + sending_.trailer_nbyte;
  if (placement_.has_whole_bytes()) {
    placement_.gather(start, payload, source);
  } else {
    copy_on_host(frames.window(placement_.box(set, source)),
                 {payload, frames.dtype(), sending_.extent});
  }
  if (sending_.recode != nullptr) sending_.recode({payload, nbyte});
  return {payload, nbyte + sending_.trailer_nbyte};
}

void Packer::pack_sets(const ArrayView& frames, Index batch_npacket, Send send) {
  const Index nsource = placement_.nsource();
  const Index header_nbyte = sending_.header_nbyte;
  headers_.resize(batch_npacket * header_nbyte);
  if (!sends_in_place_)
    payloads_.resize((batch_npacket / nparts_ + 2) *
                     (placement_.source_nbyte() + sending_.trailer_nbyte));
  Index position = 0;
  const auto flush = [&] {
    if (!batch_.empty()) send(batch_, position);
    batch_.clear();
  };
  for (Index set = 0, nset = frames.shape()[0] / set_nframe(); set < nset; ++set, ++nset_) {
    for (Index source = 0; source < nsource; ++source) {
      if (!lost_.empty() && is_lost(source)) {
        nwithheld_ += nparts_;
        continue;
      }
      if (!sends_in_place_ && payloads_used_ == std::ssize(payloads_)) flush();
      if (batch_.empty()) payloads_used_ = 0;
      const Bytes payload = payload_of(frames, set, source);
      for (Index part = 0; part < nparts_; ++part) {
        if (batch_.empty()) {
          position = (nset_ * nsource + source) * nparts_ + part;
          std::ranges::fill(headers_, std::byte{0});
        }
        const Range bytes{part * part_nbyte_,
                          std::min((part + 1) * part_nbyte_, placement_.source_nbyte())};
        std::byte* header = headers_.data() + std::ssize(batch_) * header_nbyte;
        sending_.write_header({nset_, source, bytes}, header);
        batch_.push_back({Bytes(header, header_nbyte),
                          payload.subspan(bytes.begin, bytes.size() + sending_.trailer_nbyte),
                          ndestination_ == 1 ? 0 : source / (nsource / ndestination_)});
        if (std::ssize(batch_) == batch_npacket) flush();
      }
    }
  }
  flush();
}

}  // namespace bifrost::detail::net
