#pragma once

#include <bifrost/blocks/das/command.hpp>

namespace bifrost::das {

/// A log of frequency band energies in WITSML 1.3.1.1, as distpy lays it out.
class WitsmlLog {
 public:
  /// For a call of write_witsml. Throws if its inputs or labels make no log.
  WitsmlLog(const Call& call, bool warns);

  /// The inputs are on the host.
  std::string text(std::span<const ArrayView> inputs, const Rational& unix_seconds) const;

 private:
  struct Curve {
    std::string mnemonic;
    std::string description;
  };
  void name_curves(const Call& call, Index nband);

  std::string style_;
  std::vector<Curve> curves_;
  std::vector<double> depths_;
  /// Whether the main input is one row, which is written as a column.
  bool is_transposed_ = false;
};

}  // namespace bifrost::das
