#pragma once

#include <bifrost/core/array/shape.hpp>
#include <span>
#include <vector>

namespace bifrost::detail {

/// Sums of delayed rows. Values below `ninput` are the input's rows, and each of the rest is a sum
/// of a few earlier ones. Every path from an input to an output passes through one kept value.
struct SumGraph {
  static constexpr int most_terms = 4;

  struct Term {
    int value = 0;
    /// How many samples earlier it is taken; never negative.
    int lag = 0;
  };
  struct Sum {
    std::array<Term, most_terms> terms{};
    int nterm = 0;
  };

  int ninput = 0;
  std::vector<Sum> sums{};
  /// In groups that share inputs. Only the past of these, and a little of the inputs', is stored.
  std::vector<std::vector<int>> kept{};
  std::vector<int> outputs{};

  /// Returns the new value. It takes any number of terms.
  int add(std::span<const Term> terms);
};

struct FdmtShape {
  Index nchan = 0;
  /// The centre of channel 0, and the step to the next, in any unit.
  double first_freq = 0;
  double freq_step = 0;
  /// Row r has r samples between the centres of the outer channels.
  Range rows{};
  double exponent = -2;
  bool negative_delays = false;
  /// If 0, a track is given as soon as its last sample is in. Otherwise it is given this long after
  /// its sample in the highest channel, which with negative delays is its last.
  Index latency = 0;
};

/// The fast dispersion measure transform of Zackay and Ofek (2017), two levels to a sum.
SumGraph fdmt_graph(const FdmtShape& shape);

/// Each channel with its lag: all in one sum, or each by itself.
SumGraph lag_graph(std::span<const int> lags, bool summed);

}  // namespace bifrost::detail
