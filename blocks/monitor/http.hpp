#pragma once

#include <bifrost/blocks/net/transport/address.hpp>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <thread>

// One request on each connection, all on one thread, so that no client can keep another waiting.
namespace bifrost::detail::monitor {

inline constexpr std::size_t most_header_nbyte = 8 << 10;
inline constexpr std::size_t most_body_nbyte = 64 << 10;

struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  /// By their names in lower case. One that is repeated has its values joined by commas.
  std::map<std::string, std::string> headers;
  std::string body;
};

struct Response {
  unsigned status = 200;
  std::string type{};
  std::string body{};

  /// With {"error": message}.
  static Response error(unsigned status, const std::string& message);
};

/// From "HOST:PORT", or from only a port, which is then on loopback.
net::Address address_to_serve(const std::string& text);

/// To be called once, from any thread and at any time, even after the server has gone.
using Respond = std::function<void(Response)>;

class HttpServer {
 public:
  /// If it throws an `Error`, that is the client's mistake.
  using Handler = std::function<void(const Request&, const Respond&)>;

  HttpServer(const net::Address& address, Handler handler);
  /// Sends the answers that are ready, as far as that needs no wait.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  net::Address address() const { return net::Address(listener_); }

 private:
  struct Outbox;
  class Connection;

  void serve(const std::stop_token& stop);
  void admit(std::list<Connection>& connections);

  Handler handler_;
  Descriptor listener_;
  std::shared_ptr<Outbox> outbox_;
  std::jthread thread_;
};

}  // namespace bifrost::detail::monitor
