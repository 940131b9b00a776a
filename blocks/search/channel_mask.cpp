#include <bifrost/blocks/search/channel_mask.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail {

ChannelMask::ChannelMask(const CleanOptions& options)
    : channels_(parse("mask_channels", options.mask_channels, true)),
      frequencies_(parse("mask_mhz", options.mask_mhz, false)) {}

std::vector<ChannelMask::Entry> ChannelMask::parse(std::string_view name, std::string_view text,
                                                   bool whole) {
  std::vector<Entry> entries;
  for (text = without_byte_order_mark(text); !text.empty();) {
    const std::string_view word = text.substr(0, text.find_first_of(", \t\r\n"));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    if (word.empty()) continue;
    const auto number = [&](std::string_view part) {
      const double value = parse_number(part).value_or(-1);
      if (value < 0 || (whole && value != std::floor(value))) {
        fail("{} has '{}', but takes {} and ranges FIRST:END, with commas between them", name, word,
             whole ? "channel numbers" : "frequencies");
      }
      return value;
    };
    const std::size_t colon = word.find(':');
    Entry& entry = entries.emplace_back(Entry{number(word.substr(0, colon)), {}});
    if (colon != std::string_view::npos) entry.end = number(word.substr(colon + 1));
    if (whole && entry.end && *entry.end <= entry.first)
      fail("{} has '{}', which is empty: the end of a range is left out", name, word);
  }
  return entries;
}

std::vector<bool> ChannelMask::of(const Spectra& spectra) const {
  std::vector<bool> mask(spectra.nchan());
  for (const Entry& entry : channels_) {
    const double end = entry.end.value_or(entry.first + 1);
    if (end > static_cast<double>(spectra.nchan()))
      fail("mask_channels has channel {}, but they run from 0 to {}", end - 1, spectra.nchan() - 1);
    std::fill(mask.begin() + std::lround(entry.first), mask.begin() + std::lround(end), true);
  }
  if (frequencies_.empty()) return mask;
  if (!spectra.has_band()) fail("mask_mhz needs the stream's frequencies, but it has none");
  const SkyBand band = spectra.band();
  for (const Entry& entry : frequencies_) {
    const auto [low, high] = std::minmax({entry.first, entry.end.value_or(entry.first)});
    const double half = std::abs(band.step_mhz) / 2;
    if (high < band.lowest_mhz() - half || low > band.highest_mhz() + half)
      warn("mask_mhz has {:g} MHz, which is outside the band of {:g} to {:g} MHz", low,
           band.lowest_mhz() - half, band.highest_mhz() + half);
    for (Index channel = 0; channel < band.nchan; ++channel) {
      const double centre = band.centre_mhz(channel);
      // One that is narrower than a channel still masks the channel that it lies in.
      const bool is_inside = low >= centre - half && high < centre + half;
      if (is_inside || (centre >= low && centre <= high)) mask[channel] = true;
    }
  }
  return mask;
}

}  // namespace bifrost::detail
