#pragma once

#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/search/search.hpp>

namespace bifrost::detail {

/// The channels that a user has listed.
class ChannelMask {
 public:
  /// Throws if a list cannot be read.
  explicit ChannelMask(const CleanOptions& options);

  std::vector<bool> of(const Spectra& spectra) const;

 private:
  struct Entry {
    double first;
    std::optional<double> end;
  };
  static std::vector<Entry> parse(std::string_view name, std::string_view text, bool whole);

  std::vector<Entry> channels_;
  std::vector<Entry> frequencies_;
};

}  // namespace bifrost::detail
