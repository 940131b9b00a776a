#include <arpa/inet.h>
#include <sys/random.h>

#include <bifrost/blocks/monitor/access.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <climits>

namespace bifrost::detail::monitor {
namespace {

std::string random_token() {
  std::array<std::uint64_t, 2> bits{};
  if (getrandom(bits.data(), sizeof bits, 0) != sizeof bits)
    fail("cannot make a token: {}", system_message(errno));
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

std::string header_of(const Request& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? "" : found->second;
}

std::string without_port(const std::string& host) {
  return lower_case(host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                                          : host.substr(0, host.find(':')));
}

bool is_foreign(const Request& request, const std::string& host) {
  const std::string site = header_of(request, "sec-fetch-site");
  const bool follows_link = request.method == "GET" && request.path == "/" &&
                            header_of(request, "sec-fetch-dest") == "document";
  if (!site.empty() && site != "same-origin" && site != "none" && !follows_link) return true;
  if (!request.headers.contains("origin")) return false;
  const std::string origin = lower_case(header_of(request, "origin"));
  return origin != "http://" + lower_case(host) && origin != "https://" + lower_case(host);
}

}  // namespace

Access::Access(const ServerOptions& options)
    : token_(trim(options.token.empty() ? environment("BIFROST_TOKEN") : options.token)),
      is_random_(token_.empty()) {
  constexpr std::size_t shortest_token = 16;
  if (is_random_) token_ = random_token();
  if (token_.size() < shortest_token ||
      std::ranges::any_of(token_, [](char c) { return c <= ' ' || c > '~'; }))
    fail("the token must have at least {} letters, digits or signs of ASCII, and no blank",
         shortest_token);
  std::array<char, HOST_NAME_MAX + 1> own{};
  gethostname(own.data(), HOST_NAME_MAX);
  names_ = {"localhost", lower_case(own.data()), without_port(options.listen)};
  for (const std::string& name : options.hosts) names_.push_back(without_port(name));
}

// Another site could point a name of its own at this address, and then pass for the same origin.
bool Access::knows_host(const std::string& host) const {
  const std::string name = without_port(host);
  in6_addr ignored{};
  return inet_pton(AF_INET, name.c_str(), &ignored) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &ignored) == 1 || std::ranges::count(names_, name) > 0;
}

bool Access::has_token(const Request& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string given = header_of(request, "authorization");
  if (!lower_case(given).starts_with(scheme) || given.size() != scheme.size() + token_.size())
    return false;
  // To the end, so that the time taken does not tell how much was right.
  volatile unsigned difference = 0;
  for (std::size_t i = 0; i < token_.size(); ++i)
    difference = difference | static_cast<unsigned>(given[scheme.size() + i] ^ token_[i]);
  return difference == 0;
}

std::optional<Response> Access::refusal_of(const Request& request) const {
  const std::string host = header_of(request, "host");
  if (!host.empty() && !knows_host(host))
    return Response::error(
        403, fmt::format("it is not known as '{}': use its address, or add that name to its hosts",
                         host));
  if (is_foreign(request, host))
    return Response::error(403, "requests from the pages of other sites are refused");
  if (request.method == "POST" && !has_token(request))
    return Response::error(401,
                           "this needs the pipeline's token, as 'Authorization: Bearer TOKEN'");
  return std::nullopt;
}

}  // namespace bifrost::detail::monitor
