#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/blocks/monitor/access.hpp>
#include <bifrost/blocks/monitor/metrics.hpp>
#include <bifrost/blocks/monitor/scope_block.hpp>
#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace detail::monitor {
namespace {

const std::map<std::string, std::string_view> page_files{
#include <page_files.inc>
};

Response as_json(unsigned status, const Value& value) {
  return {status, "application/json", value.to_json() + "\n"};
}

Value::Map body_of(const Request& request) {
  return concerning(
      "the body", [&] { return Value::from_json(without_byte_order_mark(request.body)).as_map(); });
}

Value take_out(Value::Map& map, const std::string& key) {
  const auto entry = map.extract(key);
  return entry ? entry.mapped() : Value();
}

// All of that kind, or the one with that name.
template <class Kind>
std::vector<Kind*> blocks_of(const Pipeline& pipeline, std::string_view type,
                             const std::string& name) {
  std::vector<Kind*> found;
  std::vector<std::string> names;
  for (Block* block : pipeline.blocks()) {
    auto* typed = dynamic_cast<Kind*>(block);
    if (typed == nullptr) continue;
    names.push_back(block->name());
    if (name.empty() || name == block->name()) found.push_back(typed);
  }
  if (names.empty()) fail("the pipeline has no {} block", type);
  if (found.empty()) fail("there is no {} block '{}'{}", type, name, suggestion(name, names));
  return found;
}

void send_metrics(Pipeline& pipeline, const Request& /*request*/, const Respond& respond) {
  respond({200, "text/plain; version=0.0.4; charset=utf-8", metrics_of(pipeline.status())});
}

void send_status(Pipeline& pipeline, const Request& /*request*/, const Respond& respond) {
  respond(as_json(200, pipeline.status().to_map()));
}

void send_lines(Pipeline& pipeline, const Request& request, const Respond& respond) {
  std::map<std::string, std::string> query = request.query;
  const ScopeBlock::Lines lines = blocks_of<ScopeBlock>(pipeline, "scope", query["block"])
                                      .front()
                                      ->lines(parse_integer(query["epoch"]).value_or(0),
                                              parse_integer(query["next_line"]).value_or(0));
  std::string body = Value(lines.description).to_json() + "\n";
  if (!lines.values.empty())
    body.append(reinterpret_cast<const char*>(lines.values.data()),
                lines.values.size() * sizeof(float));
  respond({200, "application/octet-stream", std::move(body)});
}

void take_change(Pipeline& pipeline, const Request& request, const Respond& respond) {
  Value::Map body = body_of(request);
  ChangeRequest change;
  concerning("block", [&] { change.block = take_out(body, "block").as_text(); });
  concerning("values", [&] { change.values = take_out(body, "values").as_map(); });
  if (const Value timeout = take_out(body, "timeout_s"); !timeout.is_null())
    concerning("timeout_s", [&] { change.timeout_s = timeout.as_number(); });
  if (!body.empty())
    fail("a change has no key '{}'{}", body.begin()->first,
         suggestion(body.begin()->first, {"block", "values", "timeout_s"}));
  pipeline.change(change, [respond](const ChangeAnswer& answer) {
    constexpr std::array<unsigned, 3> statuses{200, 400, 503};
    respond(as_json(statuses.at(static_cast<std::size_t>(answer.outcome)), answer.to_map()));
  });
}

void take_trigger(Pipeline& pipeline, const Request& request, const Respond& respond) {
  struct Answers {
    std::mutex mutex;
    Value::List list;
    std::size_t nrefused = 0;
  };
  Value::Map body = body_of(request);
  const Value name = take_out(body, "block");
  const std::vector<Dump*> dumps =
      blocks_of<Dump>(pipeline, "dump", name.is_null() ? "" : name.as_text());
  const DumpRequest wanted = DumpRequest::from_map(body);
  const auto answers = std::make_shared<Answers>();
  for (Dump* dump : dumps) {
    dump->request(wanted,
                  [=, block = dump->name(), count = dumps.size()](const DumpAnswer& answer) {
                    Value::Map entry = answer.to_map();
                    entry["block"] = block;
                    const std::lock_guard lock(answers->mutex);
                    answers->list.emplace_back(std::move(entry));
                    answers->nrefused += answer.outcome == DumpAnswer::Outcome::refused ? 1 : 0;
                    if (answers->list.size() == count)
                      respond(as_json(answers->nrefused == count ? 400 : 200, answers->list));
                  });
  }
}

struct Route {
  std::string_view method;
  std::string_view path;
  void (*answer)(Pipeline&, const Request&, const Respond&);
};

constexpr std::array<Route, 5> routes{{{"GET", "/metrics", send_metrics},
                                       {"GET", "/status", send_status},
                                       {"GET", "/scope", send_lines},
                                       {"POST", "/change", take_change},
                                       {"POST", "/trigger", take_trigger}}};

void route(Pipeline& pipeline, const Request& request, const Respond& respond) {
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  if (const auto* found = std::ranges::find(routes, request.path, &Route::path);
      found != routes.end()) {
    if (method == found->method) return found->answer(pipeline, request, respond);
    return respond(Response::error(405, fmt::format("{} takes {}", found->path, found->method)));
  }
  const auto file = page_files.find(
      request.path == "/" ? "index.html"
                          : request.path.substr(request.path.starts_with('/') ? 1 : 0));
  if (file == page_files.end() || method != "GET")
    return respond(
        Response::error(404, "there are /, /metrics, /status, /scope, /change and /trigger"));
  const std::string_view kind = file->first.ends_with(".js")    ? "javascript"
                                : file->first.ends_with(".css") ? "css"
                                                                : "html";
  respond({200, fmt::format("text/{}; charset=utf-8", kind), std::string(file->second)});
}

}  // namespace
}  // namespace detail::monitor

struct Server::State {
  State(Pipeline& pipeline, const ServerOptions& options)
      : graph(*pipeline.graph_),
        access(options),
        http(detail::monitor::address_to_serve(options.listen),
             [this, &pipeline](const detail::monitor::Request& request,
                               const detail::monitor::Respond& respond) {
               const auto refusal = access.refusal_of(request);
               refusal ? respond(*refusal) : detail::monitor::route(pipeline, request, respond);
             }),
        url("http://" + http.address().to_string() + "/") {}

  void show_url(const std::string& shown) const {
    const std::lock_guard lock(graph.mutex);
    graph.url = shown;
  }

  detail::Graph& graph;
  detail::monitor::Access access;
  detail::monitor::HttpServer http;
  std::string url;
};

Server::Server(Pipeline& pipeline, const ServerOptions& options)
    : state_(std::make_unique<State>(pipeline, options)) {
  state_->show_url(state_->url);
  for (Block* block : pipeline.blocks()) {
    if (auto* scope = dynamic_cast<detail::monitor::ScopeBlock*>(block)) scope->switch_on();
  }
}

Server::~Server() { state_->show_url(""); }

const std::string& Server::url() const { return state_->url; }
const std::string& Server::token() const { return state_->access.token(); }

// A browser sends no fragment to any server.
std::string Server::link() const {
  return url() + (state_->access.has_random_token() ? "#token=" + token() : "");
}

}  // namespace bifrost
