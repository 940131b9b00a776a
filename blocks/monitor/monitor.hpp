#pragma once

#include <bifrost/blocks/pipeline/pipeline.hpp>

// Seeing and steering a pipeline over HTTP. docs/server.md describes the requests and the page.
namespace bifrost {

struct ScopeOptions {
  /// What runs across the waterfall; by default frequency, or else the longest axis that is neither
  /// time nor polarisation. The other axes are averaged.
  std::optional<AxisRef> axis{};
  /// How much of the past to show.
  double seconds = 10;
  /// The frames in one line of the waterfall. By default, as few as fit that past into 512 lines.
  std::optional<Index> line_nframe{};
  /// Square real values, as complex ones always are.
  bool power = false;
};

/// Shows its stream on the `Server`'s page. It is overrun rather than hold the stream back.
std::unique_ptr<Block> scope_block(const ScopeOptions& options);

struct ServerOptions {
  /// "HOST:PORT", or only a port, which is then on loopback. With port 0 the kernel chooses.
  std::string listen = "0";
  /// What changes and triggers must bring. By default BIFROST_TOKEN, or else a random one.
  std::string token{};
  /// Other names by which it may be reached, such as a proxy's.
  std::vector<std::string> hosts{};
};

/// Serves a pipeline, which must outlive it, on a thread of its own. Make it once all blocks have
/// been added.
class Server {
 public:
  explicit Server(Pipeline& pipeline, const ServerOptions& options = {});
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Such as "http://127.0.0.1:8080/".
  const std::string& url() const;
  const std::string& token() const;
  /// For people: the page, with the token if that is a random one.
  std::string link() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bifrost
