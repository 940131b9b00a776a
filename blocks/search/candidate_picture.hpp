#pragma once

#include <bifrost/blocks/search/pulse.hpp>
#include <bifrost/blocks/search/search.hpp>

namespace bifrost::detail::search {

struct CandidatePicture {
  Candidate candidate{};
  std::shared_ptr<const Pulse> pulse{};
  std::string source;
  SkyBand band;
  double step_s = 0;
  /// A sweep of s samples is the DM `first_dm + s * dm_step`.
  double first_dm = 0;
  double dm_step = 0;
};

/// The bytes of a PNG file.
std::string draw_png(const CandidatePicture& picture);

}  // namespace bifrost::detail::search
