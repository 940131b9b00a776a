#pragma once

#include <bifrost/core/header/value.hpp>

namespace bifrost {

namespace detail {
class StatusFolder;
}

/// A process log in the original Bifrost's layout: a file of `key : value` lines, which is replaced
/// in one step, and removed when this ends. A block can use `publish_log` instead.
class ProcLog {
 public:
  /// `name` is "BLOCK/LOG". If that is taken, the block gets _2, _3 and so on.
  explicit ProcLog(std::string_view name);
  ~ProcLog();
  ProcLog(const ProcLog&) = delete;
  ProcLog& operator=(const ProcLog&) = delete;

  /// As a path within the process's folder.
  const std::string& name() const { return name_; }

  // These throw if the file cannot be written.
  void update(const Value::Map& values);
  void update_text(std::string text);

 private:
  detail::StatusFolder& folder_;
  std::string name_;
};

}  // namespace bifrost
