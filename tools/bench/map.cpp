#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/tools/bench/python.hpp>

namespace bifrost::bench {
namespace {

constexpr Index nelement = 16 << 20;
constexpr int nmap_call = 15;

// The same values as in the NumPy script.
MapValues operands(Index size) {
  const Array a("f32", {size});
  Index i = 0;
  for (float& value : a.values<float>())
    value = static_cast<float>(20.0 * static_cast<double>(i++) / static_cast<double>(size) - 10);
  return {{"a", a}, {"b", Array(a.reversed(0))}, {"c", Array("f32", {size})}};
}

void measure_expression(const Settings& settings, const std::string& python,
                        const std::string& code, const std::string& name, double target,
                        const Report& report) {
  const MapValues data = operands(nelement);
  const auto ours = [&] {
    return nelement / median_seconds(nmap_call, [&] { map(code, data); }) / 1e6;
  };
  const Rounds rounds(
      settings.rounds,
      {ours, scripted(python, "numpy_map.py",
                      {name, std::to_string(nelement), std::to_string(nmap_call)})});
  report({"map " + code, "Melement/s", rounds.rate(0), name == "add" ? "NumPy with out=" : "NumPy",
          rounds.rate(1), rounds.ratio(0, 1), target});
}

}  // namespace

void measure_map(const Settings& settings, const Report& report) {
  // A cache of its own, so that compiling is really measured and the user's stays as it is.
  const detail::TemporaryFolder cache(settings.folder);
  setenv("BIFROST_CACHE_DIR", cache.path().c_str(), 1);

  const MapValues few = operands(16);
  const auto call = [&] { map("c = a*b + sin(a)", few); };
  const Rounds compiling(settings.rounds, {[&] {
                           clear_kernel_cache();
                           return seconds_taken(call) * 1e3;
                         }});
  if (const auto python = python_with("numpy")) {
    measure_expression(settings, *python, "c = a*b + sin(a)", "sin", 6, report);
    measure_expression(settings, *python, "c = a + b", "add", 1.5, report);
  } else {
    log(Severity::notice,
        "NumPy is left out: install the package python3-numpy to compare with it");
  }
  report(within_limit("  first compile", "ms", compiling.rate(0), 300));
  report(within_limit("  cached call", "ns", median_seconds(10'000, call) * 1e9, 10'000));
}

}  // namespace bifrost::bench
