#pragma once

#include <gmock/gmock.h>

#include <bifrost/tests/support/tensor.hpp>
#include <filesystem>
#include <mutex>

namespace bifrost::test {

/// Runs `property` on many seeded generators. It returns what went wrong, or an empty string.
/// RC_PARAMS sets the seed and the number of cases.
void for_random_cases(const std::function<std::string(Random&)>& property);

/// Runs `body` once for each instruction set that the kernels have and this processor supports.
void for_each_instruction_set(const std::function<void()>& body);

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

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }
  /// In order.
  std::vector<std::string> names() const;

 private:
  std::filesystem::path path_;
};

std::string file_contents(const std::filesystem::path& file);

/// Waits, for however long it takes, until another thread has made `condition` true.
void wait_until(const std::function<bool()>& condition);

}  // namespace bifrost::test
