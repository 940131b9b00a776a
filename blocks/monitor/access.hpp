#pragma once

#include <bifrost/blocks/monitor/http.hpp>
#include <bifrost/blocks/monitor/monitor.hpp>

namespace bifrost::detail::monitor {

/// Decides which requests the server takes.
class Access {
 public:
  explicit Access(const ServerOptions& options);

  const std::string& token() const { return token_; }
  bool has_random_token() const { return is_random_; }

  /// Nothing if the request may go on.
  std::optional<Response> refusal_of(const Request& request) const;

 private:
  bool knows_host(const std::string& host) const;

  bool has_token(const Request& request) const;

  std::string token_;
  bool is_random_ = false;
  /// In lower case.
  std::vector<std::string> names_;
};

}  // namespace bifrost::detail::monitor
