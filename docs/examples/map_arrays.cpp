// The same expressions on a GPU if there is one, and otherwise on the CPU.

#include <bifrost/bifrost.hpp>
#include <iostream>

namespace bf = bifrost;

int main() try {
  const bf::Array delays("f32", {2}, bf::Space::cuda);
  bf::map("delay = step * _[0]", {{"delay", delays}, {"step", 0.25F}});

  const bf::Array phasors("cf32", {2, 3}, bf::Space::cuda);
  bf::map("z = turn(delay(input) * channel)", {{"z", phasors}, {"delay", delays}},
          {.axis_names = {"input", "channel"},
           .shape = phasors.shape(),
           .extra_code = "Complex32 turn(float x) { return {cospi(2 * x), sinpi(2 * x)}; }"});

  const bf::Array result = bf::copy(phasors, bf::Space::system);
  for (const std::complex<float> z : result.values<std::complex<float>>()) std::cout << z << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
