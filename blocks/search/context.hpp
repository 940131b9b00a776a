#pragma once

#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/search/search.hpp>

namespace bifrost::detail {

/// What a block must see of a stream to treat a part of it as it would within the whole, in frames.
struct Context {
  /// The stream may begin only at a multiple of this.
  Index grid = 1;
  Index before = 0;
  Index after = 0;
};

Context context_of(const Spectra& spectra, const CleanOptions& options);
Context context_of(const Spectra& spectra, const SearchOptions& options);

}  // namespace bifrost::detail
