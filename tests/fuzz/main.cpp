// An input is some files, each after a line "--8<-- NAME". BIFROST_FUZZ names the target. With
// libFuzzer this is its program; otherwise it tries the inputs that it is given. `fuzz.py` runs it
// where a made-up path or address can reach nothing.

#include <fmt/format.h>

#include <bifrost/core/host/error.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/log.hpp>
#include <bifrost/tests/fuzz/targets.hpp>
#include <fstream>
#include <map>

namespace bifrost::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> unpack(std::string_view input) {
  constexpr std::string_view mark = "\n--8<-- ";
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  std::vector<fs::path> files;
  while (input.starts_with(mark)) {
    input.remove_prefix(mark.size());
    const std::string_view name = input.substr(0, input.find_first_not_of(letters));
    if (name.empty() || name.size() == input.size()) return {};
    input.remove_prefix(name.size() + 1);
    const std::string_view contents = input.substr(0, input.find(mark));
    if (!(std::ofstream(files.emplace_back(name)) << contents)) return {};
    input.remove_prefix(contents.size());
  }
  return files;
}

/// Returns why it was refused, if it was.
std::string try_input(std::string_view input) {
  static const std::map<std::string, void (*)(Files)> targets{
      {"files", read_recording},     {"libraries", read_recording}, {"packets", capture_packets},
      {"pipelines", check_pipeline}, {"graphs", run_graph},         {"requests", ask_server},
      {"texts", read_text},          {"chunks", read_chunk}};
  const char* const name = std::getenv("BIFROST_FUZZ");
  const auto target = targets.at(name == nullptr ? "" : name);
  static const fs::path home = fs::current_path();
  set_log_handler([](Severity, std::string_view) {});
  const detail::TemporaryFolder folder;
  fs::current_path(folder.path());
  std::string refusal;
  try {
    const std::vector<fs::path> files = unpack(input);
    if (files.empty()) throw Error("it holds no file");
    target(files);
  } catch (const Error& error) {
    refusal = error.what();
    if (refusal.empty()) throw std::logic_error("a refusal names no cause");
  }
  fs::current_path(home);
  return refusal;
}

}  // namespace
}  // namespace bifrost::fuzz

#ifdef BIFROST_LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t nbyte) {
  bifrost::fuzz::try_input({data, nbyte});
  return 0;
}
#else
int main(int argc, char** argv) try {
  for (const char* file : std::span(argv + 1, argv + argc)) {
    const std::string refusal = bifrost::fuzz::try_input(bifrost::detail::read_whole(file));
    fmt::print("{}: {}\n", file, refusal.empty() ? "accepted" : refusal);
  }
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
#endif
