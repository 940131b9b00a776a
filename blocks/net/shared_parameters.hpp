#pragma once

#include <bifrost/blocks/pipeline/registry.hpp>

namespace bifrost::detail::net {

/// The parameters on which a sender and its receiver must agree.
template <class Options>
Declare<Options>& declare_format_settings(Declare<Options>& type) {
  return type
      .optional("src0", &Options::src0,
                "The number of the first source, if not the format's usual one")
      .optional("sample_rate", &Options::sample_rate,
                "Of one channel, where packets do not state it", "Hz")
      .optional("epoch_utc", &Options::epoch_utc, "The time of count 0; by default 1970")
      .optional("first_mhz", &Options::first_mhz, "The centre of channel 0", "MHz");
}

}  // namespace bifrost::detail::net
