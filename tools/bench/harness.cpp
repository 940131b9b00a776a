#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bifrost/tools/bench/harness.hpp>
#include <thread>

namespace bifrost::bench {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

Rounds::Rounds(int nround, const std::vector<Measure>& sides) : rounds_(nround) {
  for (std::vector<double>& round : rounds_) {
    for (const Measure& side : sides) round.push_back(side());
  }
}

double Rounds::rate(std::size_t side) const {
  std::vector<double> rates;
  rates.reserve(rounds_.size());
  for (const auto& round : rounds_) rates.push_back(round[side]);
  return median(rates);
}

double Rounds::ratio(std::size_t side, std::size_t baseline) const {
  std::vector<double> ratios;
  ratios.reserve(rounds_.size());
  for (const auto& round : rounds_) ratios.push_back(round[side] / round[baseline]);
  return median(ratios);
}

double seconds_taken(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double seconds_taken(int nthread, const std::function<void(int)>& work) {
  return seconds_taken([&] {
    std::vector<std::jthread> threads;
    threads.reserve(nthread);
    for (int i = 0; i < nthread; ++i) {
      // Each on a core of its own, so that a baseline never suffers from the scheduler.
      threads.emplace_back([&work, i] {
        bind_thread({available_cores()[i % available_cores().size()]});
        work(i);
      });
    }
  });
}

std::optional<std::string> run_program(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const bool started =
      posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;)
    output.append(buffer.data(), count);
  close(ends[0]);
  int status = 0;
  if (!started || waitpid(child, &status, 0) != child || status != 0) return std::nullopt;
  return output;
}

bool wants(const Settings& settings, std::string_view group) {
  return settings.only.empty() || std::ranges::count(settings.only, group) > 0;
}

}  // namespace bifrost::bench
