#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/commands.hpp>
#include <bifrost/tools/doctor/findings.hpp>

namespace bifrost::command {
namespace {

using doctor::Finding;
using doctor::Verdict;

constexpr std::array verdict_names{"ok", "advice", "failed"};

const char* name_of(Verdict verdict) { return verdict_names.at(static_cast<std::size_t>(verdict)); }

void print(const std::string& section, const doctor::Findings& findings) {
  fmt::print("{}\n", section);
  for (const Finding& finding : findings) {
    fmt::print("  {:<8}{:<26}{}\n", name_of(finding.verdict), finding.name,
               detail::printable(finding.value));
    if (!finding.remedy.empty()) fmt::print("{:12}{}\n", "", detail::printable(finding.remedy));
  }
  std::fflush(stdout);
}

}  // namespace

void doctor(const DoctorArguments& arguments) {
  // The transforms here are too few to be worth measuring.
  setenv("BIFROST_FFT_PLANNING", "estimate", 1);
  if (arguments.clear_cache) clear_kernel_cache();
  Value::List rows;
  int nfailure = 0;
  const auto report = [&](const std::string& section, const doctor::Findings& findings) {
    if (!arguments.json) print(section, findings);
    for (const Finding& finding : findings) {
      if (finding.verdict == Verdict::failure) ++nfailure;
      rows.emplace_back(Value::Map{{"section", section},
                                   {"name", finding.name},
                                   {"value", finding.value},
                                   {"verdict", name_of(finding.verdict)},
                                   {"remedy", finding.remedy.empty() ? Value() : finding.remedy}});
    }
  };
  report("Processor", doctor::examine_processor());
  report("Limits", doctor::examine_limits());
  report("Libraries", doctor::examine_libraries());
  report("Compiling at run time", doctor::examine_compiler());
  report("CUDA", doctor::examine_gpus());
  for (int gpu = 0; gpu < std::ssize(detail::cuda::runtime().gpus); ++gpu) {
    report(fmt::format("Operations on GPU {}", gpu), doctor::compare_operations(gpu));
  }
  if (arguments.json) fmt::print("{}\n", Value(rows).to_json(2));
  if (nfailure > 0) detail::fail("{} of the checks failed", nfailure);
}

}  // namespace bifrost::command
