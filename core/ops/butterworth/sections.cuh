#pragma once

namespace bifrost::detail::gpu {

/// (b0 + b1 / z + b2 / z^2) / (1 + a1 / z + a2 / z^2).
struct Section {
  double b0, b1, b2, a1, a2;
};

constexpr int most_sections = 16;

/// Lines that are filtered in place. Sample t of line i is at `t * nline + i`.
struct SectionArguments {
  double* lines;
  long long nline;
  long long length;
  /// The samples at each end that are yet to be filled in. Sample -t is `edge` times sample 0,
  /// plus `mirror` times sample t.
  long long npad;
  double edge;
  double mirror;
  /// Two rows for each section, which carry on from the last call. With none, the lines are
  /// filtered forwards and backwards, each time from the steady state.
  double* state;
  long long nsection;
  Section sections[most_sections];
};

}  // namespace bifrost::detail::gpu
