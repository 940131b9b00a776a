#pragma once

#include <bifrost/blocks/ranks/transport/transport.hpp>
#include <bifrost/core/header/value.hpp>

namespace bifrost::detail::script {

/// Which rank of a job reads a file. MPI is started only if the file asks.
class Placement {
 public:
  /// By default with the process's transport.
  explicit Placement(std::shared_ptr<ranks::Transport> transport)
      : transport_(std::move(transport)) {}

  int rank() { return asked().rank(); }
  int nrank() { return asked().nrank(); }
  /// For the value of a `ranks` setting: a list of texts such as "3", "0-7, 12", "1-" and "all".
  bool includes_us(const Value& ranks);

  /// Null unless one was given, or has been needed.
  const std::shared_ptr<ranks::Transport>& transport() const { return transport_; }

 private:
  ranks::Transport& asked();
  Range range_of(std::string_view text);

  std::shared_ptr<ranks::Transport> transport_;
};

}  // namespace bifrost::detail::script
