#pragma once

#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <cstring>

// A stream of numbered gulps of 1 MiB, for the hops between processes.
namespace bifrost::bench {

inline constexpr Index hop_gulp_nbyte = 1 << 20;

/// Checks the gulps as they arrive, and times all but those that warm the memory up.
class GulpTimer {
 public:
  static constexpr Index nwarming = 100;

  void arrive(const std::byte* gulp) {
    Index number = 0;
    std::memcpy(&number, gulp + hop_gulp_nbyte - sizeof number, sizeof number);
    if (number != count_) detail::fail("gulp {} arrived as number {}", count_, number);
    last_ = std::chrono::steady_clock::now();
    if (++count_ == nwarming) first_ = last_;
  }
  double megabytes_per_s() const {
    return static_cast<double>((count_ - nwarming) * hop_gulp_nbyte) / 1e6 /
           std::chrono::duration<double>(last_ - first_).count();
  }

 private:
  Index count_ = 0;
  std::chrono::steady_clock::time_point first_;
  std::chrono::steady_clock::time_point last_;
};

inline void number_gulp(std::byte* gulp, Index number) {
  std::memcpy(gulp + hop_gulp_nbyte - sizeof number, &number, sizeof number);
}

/// `fill` is given each gulp's memory and its number.
inline void add_gulps(BlockChainer& chain, Index ngulp, void (*fill)(std::byte*, Index)) {
  chain.source({.dtype = "u8", .axes = {{"time"}}, .gulp_nframe = hop_gulp_nbyte},
               [=](WriteGulp& out) {
                 const Index number = out.first_frame() / hop_gulp_nbyte;
                 fill(out.data().data(), number);
                 return number < ngulp ? out.nframe() : 0;
               });
}

}  // namespace bifrost::bench
