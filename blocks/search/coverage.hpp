#pragma once

#include <bifrost/blocks/search/pulse.hpp>

namespace bifrost::detail::search {

/// How much of each subband is valid over the latest samples, and so of each track through them.
class Coverage {
 public:
  /// It looks back over a sweep and a chunk. Nothing before the stream is valid.
  Coverage(const Geometry& geometry, Range sweeps, Index chunk);

  /// Adds spectra whose gaps count from the first of them.
  void add(Index count, std::span<const Gap> gaps);
  void add_padding(Index count);
  /// Adds the latest chunk of another, at half the resolution.
  void add_halved(const Coverage& finer);

  /// Once a chunk is complete: gives the most valid channels that any track can have, and for
  /// each sweep the share of that which its tracks in the chunk have on average.
  double assess(std::vector<float>& shares) const;

 private:
  /// Drops a subband's oldest samples, and returns the room for as many new ones.
  std::span<float> shift(Index subband, Index count);

  const Geometry& geometry_;
  Range sweeps_;
  Index chunk_;
  Index length_;
  std::vector<float> valid_;
};

}  // namespace bifrost::detail::search
