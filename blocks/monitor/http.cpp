#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <bifrost/blocks/monitor/http.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <mutex>

namespace bifrost::detail::monitor {
namespace {

namespace http = boost::beast::http;
using HttpClock = std::chrono::steady_clock;

constexpr std::size_t most_connections = 128;
constexpr std::chrono::seconds request_time{10};
constexpr std::chrono::seconds response_time{30};
// Closing while the client still sends would reset the connection, and lose the answer.
constexpr std::chrono::seconds farewell_time{1};

constexpr std::string_view fixed_headers =
    "Connection: close\r\n"
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors "
    "'none'\r\n";

std::string percent_decoded(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16).ptr == &text[i + 1] + 2;
    result += is_escape ? static_cast<char>(byte) : text[i] == '+' ? ' ' : text[i];
    i += is_escape ? 2 : 0;
  }
  return result;
}

Request request_of(http::request<http::string_body> message) {
  const std::string target(message.target());
  const std::size_t mark = std::min(target.find('?'), target.size());
  Request request{std::string(message.method_string()),
                  target.substr(0, mark),
                  {},
                  {},
                  std::move(message.body())};
  for (std::size_t start = mark + 1; start < target.size();) {
    const std::string_view pair =
        std::string_view(target).substr(start, target.find('&', start) - start);
    const std::size_t equals = std::min(pair.find('='), pair.size());
    request.query[percent_decoded(pair.substr(0, equals))] =
        percent_decoded(pair.substr(std::min(equals + 1, pair.size())));
    start += pair.size() + 1;
  }
  for (const auto& field : message) {
    std::string& value = request.headers[lower_case(std::string(field.name_string()))];
    value += (value.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

}  // namespace

Response Response::error(unsigned status, const std::string& message) {
  return {status, "application/json", Value(Value::Map{{"error", message}}).to_json() + "\n"};
}

net::Address address_to_serve(const std::string& text) {
  if (parse_integer(text)) return net::Address("127.0.0.1:" + text);
  return net::Address(text.starts_with(':') ? "127.0.0.1" + text : text);
}

struct HttpServer::Outbox {
  Descriptor wakeup{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  /// Guards every connection's answer.
  std::mutex mutex;
};

class HttpServer::Connection {
 public:
  Connection(Descriptor socket, HttpServer& server) : socket_(std::move(socket)), server_(server) {
    parser_.header_limit(most_header_nbyte);
    parser_.body_limit(most_body_nbyte);
  }

  bool awaits_answer() const { return step_ == Step::waiting; }
  pollfd wait() const {
    return {awaits_answer() ? -1 : socket_.get(),
            static_cast<short>(step_ == Step::sending ? POLLOUT : POLLIN), 0};
  }

  /// Does all that needs no wait. Returns whether the connection goes on.
  bool advance() try {
    if (step_ == Step::reading && !read_request()) return false;
    if (step_ == Step::waiting) take_answer();
    if (step_ == Step::sending && !send_some()) return false;
    if (step_ == Step::leaving && !receive()) return false;
    if (step_ == Step::leaving) buffer_.clear();
    return awaits_answer() || HttpClock::now() < deadline_;
  } catch (const std::exception& error) {
    warn("the server drops a connection: {}", error.what());
    return false;
  }

 private:
  enum class Step : std::uint8_t { reading, waiting, sending, leaving };

  bool receive() {
    std::array<char, 16 << 10> bytes{};
    const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (count > 0) buffer_.append(bytes.data(), count);
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
  }

  bool is_chunked() const { return parser_.is_header_done() && parser_.chunked(); }

  bool read_request() {
    if (!receive()) return false;
    boost::beast::error_code error;
    while (!buffer_.empty() && !error && !parser_.is_done() && !is_chunked()) {
      const bool is_in_header = !parser_.is_header_done();
      const std::size_t used =
          parser_.put(boost::asio::const_buffer(buffer_.data(), buffer_.size()), error);
      buffer_.erase(0, used);
      if (is_in_header) header_nbyte_ += used;
    }
    if (error == http::error::header_limit || header_nbyte_ > most_header_nbyte) {
      begin_sending(Response::error(
          431, fmt::format("the address and the headers may have {} bytes", most_header_nbyte)));
    } else if (is_chunked()) {
      // Chunks can bring headers and remarks of their own, which no limit of the parser covers.
      begin_sending(Response::error(411, "a body needs a Content-Length"));
    } else if (error == http::error::body_limit) {
      begin_sending(Response::error(413, fmt::format("a body may have {} bytes", most_body_nbyte)));
    } else if (error && error != http::error::need_more) {
      begin_sending(Response::error(400, "this is not HTTP: " + error.message()));
    } else if (parser_.is_done()) {
      handle(request_of(parser_.release()));
    }
    return true;
  }

  void handle(const Request& request) {
    step_ = Step::waiting;
    wants_body_ = request.method != "HEAD";
    const Respond respond = [outbox = server_.outbox_, answer = answer_](Response response) {
      const std::lock_guard lock(outbox->mutex);
      *answer = std::move(response);
      eventfd_write(outbox->wakeup.get(), 1);
    };
    try {
      server_.handler_(request, respond);
    } catch (const Error& error) {
      respond(Response::error(400, error.what()));
    } catch (const std::exception& error) {
      respond(Response::error(500, error.what()));
    }
  }

  void take_answer() {
    std::unique_lock lock(server_.outbox_->mutex);
    const std::optional<Response> response = std::exchange(*answer_, std::nullopt);
    lock.unlock();
    if (response) begin_sending(*response);
  }

  void begin_sending(const Response& response) {
    buffer_ = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}{}\r\n",
                          response.status,
                          std::string(http::obsolete_reason(http::int_to_status(response.status))),
                          response.type, response.body.size(), fixed_headers,
                          response.status == 401 ? "WWW-Authenticate: Bearer\r\n" : "");
    if (wants_body_) buffer_ += response.body;
    step_ = Step::sending;
    deadline_ = HttpClock::now() + response_time;
  }

  bool send_some() {
    const ssize_t count =
        send(socket_.get(), buffer_.data() + nsent_, buffer_.size() - nsent_, MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN || errno == EINTR;
    nsent_ += count;
    if (nsent_ < buffer_.size()) return true;
    shutdown(socket_.get(), SHUT_WR);
    step_ = Step::leaving;
    deadline_ = HttpClock::now() + farewell_time;
    return true;
  }

  Descriptor socket_;
  HttpServer& server_;
  Step step_ = Step::reading;
  HttpClock::time_point deadline_ = HttpClock::now() + request_time;
  http::request_parser<http::string_body> parser_;
  /// What has come and is not parsed, and then what is to go.
  std::string buffer_;

  std::size_t header_nbyte_ = 0;
  std::size_t nsent_ = 0;
  bool wants_body_ = true;
  std::shared_ptr<std::optional<Response>> answer_ = std::make_shared<std::optional<Response>>();
};

HttpServer::HttpServer(const net::Address& address, Handler handler)
    : handler_(std::move(handler)),
      listener_(socket(address.get()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      outbox_(std::make_shared<Outbox>()) {
  if (!listener_ || !outbox_->wakeup || !net::set_option(listener_, SOL_SOCKET, SO_REUSEADDR, 1) ||
      bind(listener_.get(), address.get(), address.size()) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    const int code = errno;
    fail("{}: cannot serve there: {}", address.to_string(), system_message(code));
  }
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "bifrost-server");
    while (!stop.stop_requested()) {
      try {
        serve(stop);
      } catch (const std::exception& error) {
        warn("the server drops its connections: {}", error.what());
      }
    }
  });
}

HttpServer::~HttpServer() {
  thread_.request_stop();
  eventfd_write(outbox_->wakeup.get(), 1);
}

void HttpServer::admit(std::list<Connection>& connections) {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // Out of descriptors, the listener would stay ready for ever.
  if (!socket) return std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (connections.size() == most_connections) {
    const auto idlest = std::ranges::find_if_not(connections, &Connection::awaits_answer);
    connections.erase(idlest == connections.end() ? connections.begin() : idlest);
  }
  connections.emplace_back(std::move(socket), *this);
}

void HttpServer::serve(const std::stop_token& stop) {
  constexpr int deadline_check_ms = 500;
  std::list<Connection> connections;
  for (bool is_last = false; !is_last;) {
    std::vector<pollfd> waits{{outbox_->wakeup.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Connection& connection : connections) waits.push_back(connection.wait());
    poll(waits.data(), waits.size(), connections.empty() ? -1 : deadline_check_ms);
    eventfd_t count = 0;
    eventfd_read(outbox_->wakeup.get(), &count);
    is_last = stop.stop_requested();
    connections.remove_if([](Connection& connection) { return !connection.advance(); });
    if (waits[1].revents != 0) admit(connections);
  }
}

}  // namespace bifrost::detail::monitor
