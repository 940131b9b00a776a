#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bifrost::doctor {

enum class Verdict : std::uint8_t {
  fine,
  /// Things work, but could work better.
  advice,
  failure,
};

struct Finding {
  std::string name;
  std::string value;
  Verdict verdict = Verdict::fine;
  std::string remedy{};
};

using Findings = std::vector<Finding>;

inline Finding advise_unless(bool fine, std::string name, std::string value, std::string remedy) {
  return {std::move(name), std::move(value), fine ? Verdict::fine : Verdict::advice,
          fine ? "" : std::move(remedy)};
}

Findings examine_processor();
Findings examine_limits();
Findings examine_libraries();
Findings examine_compiler();
Findings examine_gpus();
/// Runs every operation on the CPU and on that GPU.
Findings compare_operations(int gpu);

}  // namespace bifrost::doctor
