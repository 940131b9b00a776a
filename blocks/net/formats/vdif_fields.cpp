#include <bifrost/blocks/net/formats/vdif_fields.hpp>
#include <bifrost/core/header/leap_seconds.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <chrono>

namespace bifrost::detail::net {

Index VdifFields::epoch_start(Index half_years) {
  using namespace std::chrono;
  const sys_days day{year{static_cast<int>(2000 + half_years / 2)} / (half_years % 2 == 0 ? 1 : 7) /
                     1};
  return sys_seconds{day}.time_since_epoch().count();
}

Index VdifFields::unix_second(Index half_years, Index seconds) {
  const Index start = epoch_start(half_years);
  const auto leaps = [&](Index until) {
    return leap_seconds_until(until) - leap_seconds_until(start);
  };
  return start + seconds - leaps(start + seconds - leaps(start + seconds));
}

VdifFields::Maker::Maker(const Stream& stream) : stream_(stream) {
  const Index start = stream.start.floor();
  if (start < epoch_start(0))
    fail(
        "VDIF counts from 2000, but the stream starts at {}: if its file states no start, give one "
        "(--start-utc), or else write DADA",
        format_utc(start));
  while (epoch_ < static_cast<Index>(half_year.largest()) && epoch_start(epoch_ + 1) <= start)
    ++epoch_;
  const Index seconds = start - epoch_start(epoch_) + leap_seconds_until(start) -
                        leap_seconds_until(epoch_start(epoch_));
  first_frame_ = seconds * stream.frame_rate + ((stream.start - start) * stream.frame_rate).round();

  Rational band = stream.sample_rate / (stream.is_complex ? 1000 : 2000);
  is_in_mhz_ = band > width.largest();
  if (is_in_mhz_) band = band / 1000;
  if (band.denominator() == 1 && band <= width.largest()) width_ = band.floor();
}

void VdifFields::Maker::put(std::byte* header, Index set, Index thread_id,
                            Index payload_nbyte) const {
  constexpr Word sync_word = 0xACABFEED;
  second.put(header, (first_frame_ + set) / stream_.frame_rate);
  frame.put(header, (first_frame_ + set) % stream_.frame_rate);
  half_year.put(header, epoch_);
  length.put(header, (full_nbyte + payload_nbyte) / 8);
  log_nchan.put(header, std::countr_zero(static_cast<Word>(stream_.nchan)));
  version.put(header, 1);
  station.put(header, stream_.station);
  thread.put(header, thread_id);
  last_bit.put(header, stream_.nbit - 1);
  is_complex.put(header, stream_.is_complex);
  if (!states_rate()) return;
  edv.put(header, 1);
  width.put(header, width_);
  in_mhz.put(header, is_in_mhz_);
  sync.put(header, sync_word);
}

}  // namespace bifrost::detail::net
