#pragma once

#include <gmock/gmock.h>

#include <bifrost/core/host/files.hpp>
#include <bifrost/tests/support/tensor.hpp>
#include <filesystem>
#include <mutex>

namespace bifrost::test {

/// Runs `property` on many seeded generators. It returns what went wrong, or an empty string.
/// RC_PARAMS sets the seed and the number of cases.
void for_random_cases(const std::function<std::string(Random&)>& property);

/// Runs `body` once for each instruction set that the kernels have and this processor supports, or
/// just once if a GPU does the work.
void for_each_instruction_set(const std::function<void()>& body);

/// Whether the tests run on the emulator, rather than on the CPU or a real GPU.
bool is_emulated();

/// Whether `map` can work on the host.
bool has_host_compiler();

/// Whether the host can multiply matrices of floats.
bool has_blas();

/// The message of the `Error` that `action` throws, or a note that it threw none.
std::string error_of(const std::function<void()>& action);

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT(::bifrost::test::error_of([&] { statement; }), ::testing::HasSubstr(text))

/// Collects what the library logs while it lives.
class CapturedLog {
 public:
  CapturedLog();
  ~CapturedLog() { set_log_handler(std::move(previous_)); }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;

  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
  LogHandler previous_;
};

class TemporaryFolder : public detail::TemporaryFolder {
 public:
  /// In order.
  std::vector<std::string> names() const;
};

/// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(std::string name, const std::string& value);
  ~Setting();
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  std::string name_;
  std::optional<std::string> before_;
};

inline std::string file_contents(const std::filesystem::path& file) {
  return detail::read_whole(file);
}

/// Waits, for however long it takes, until another thread has made `condition` true.
void wait_until(const std::function<bool()>& condition);

}  // namespace bifrost::test
