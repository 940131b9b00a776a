#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/script/builder.hpp>
#include <bifrost/blocks/script/formula.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::script {
namespace {

constexpr int most_nesting = 32;
constexpr int most_nstep = 1000;

const std::vector<std::string> scope_keys{
    "name", "gulp_nframe", "buffer_nframe", "buffer_factor", "buffer_nbyte",
    "core", "gpu",         "fuse",          "guarantee",     "ranks"};

int small_integer(const Value& value) {
  if (value.as_integer() < 0 || value.as_integer() > 1 << 20)
    fail("{} is not the number of a core or a GPU", value.to_json());
  return static_cast<int>(value.as_integer());
}

// Runs `action`, and gives any error that line.
template <class Action>
decltype(auto) at_line_of(const Yaml& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    place.refuse(error.what());
  }
}

// What a bare value is for.
std::string main_parameter(const std::vector<Parameter>& parameters) {
  const auto found = std::ranges::find_if(
      parameters, [](const Parameter& each) { return each.required || each.name == "filename"; });
  return (found == parameters.end() ? parameters.front() : *found).name;
}

// Within braces, a key without a value is mostly a piece of something else.
std::string hint_for(const std::string& key, const Yaml& value,
                     const std::vector<std::string>& known) {
  if (value) return suggestion(key, known);
  const bool lacks_blank = name_length(key) > 0 && key.find(':') == name_length(key);
  return lacks_blank ? ": put a blank after the colon"
                     : ": put text with a comma in quotes, and a list in brackets";
}

BlockType type_named(const std::string& name, const Yaml& place) {
  std::vector<std::string> known{"branch", "with"};
  for (BlockType& type : block_types()) {
    if (type.name == name) return std::move(type);
    known.push_back(type.name);
  }
  const std::string nearest = near_miss(name, known);
  place.called("").refuse(fmt::format("there is no block or view '{}'{}", name,
                                      nearest.empty() ? ": `bifrost blocks` lists them" : nearest));
}

}  // namespace

void Builder::add_steps(const Yaml& steps) {
  if (!steps.is_list())
    steps.refuse("expected a list of blocks, each on a line that starts with a dash");
  if (++depth_ > most_nesting)
    steps.refuse(fmt::format("lists are nested more than {} deep", most_nesting));
  for (const Yaml& step : steps.items()) add_step(step.called(""));
  --depth_;
}

void Builder::add_step(const Yaml& step) {
  if (++nstep_ > most_nstep) step.refuse(fmt::format("a pipeline may have {} steps", most_nstep));
  if (!step || step.is_list() || (step.is_map() && step.entries().empty()))
    step.refuse("expected a block after the dash");
  const auto entries =
      step.is_map() ? step.entries() : decltype(step.entries()){{step.text(), step[step.text()]}};
  const auto& [name, body] = entries.front();
  if (entries.size() > 1) {
    entries[1].second.refuse(fmt::format(
        "if it is a parameter of {}, indent it further, and if it is a block, give it a dash",
        name));
  }
  if (!is_for_this_rank(body)) return;
  if (name == "with") return add_scope(body);
  if (name == "branch") {
    const std::optional<Stream> trunk = end_;
    add_steps(body);
    end_ = trunk;
    return;
  }

  const Step read = read_step(name, body);
  BlockType::Made made;
  try {
    made = read.type.make(read.arguments);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const auto culprit = std::ranges::find_if(read.places, [&](const auto& entry) {
      return message.starts_with(fmt::format("{}: parameter '{}'", read.type.name, entry.first)) ||
             message.starts_with(fmt::format("{}: {} ", read.type.name, entry.first));
    });
    (culprit == read.places.end() ? body : culprit->second).called("").refuse(error.what());
  }
  at_line_of(body, [&] {
    if (auto* view = std::get_if<View>(&made)) return add_view(read, std::move(*view));
    add_block(read, std::get<std::unique_ptr<Block>>(std::move(made)));
  });
}

bool Builder::is_for_this_rank(const Yaml& body) {
  for (const auto& [key, node] : body.is_map() ? body.entries() : decltype(body.entries())()) {
    if (key != "ranks") continue;
    if (!node) node.refuse("it has no value");
    if (values_.read(node, Reading::text,
                     [&](const Value& ranks) { return values_.placement().includes_us(ranks); }))
      continue;
    has_left_steps_ = true;
    return false;
  }
  return true;
}

void Builder::add_scope(const Yaml& body) {
  std::vector<std::string> keys = scope_keys;
  keys.emplace_back("blocks");
  Scope scope{.added_at = {}};
  for (const auto& [key, node] : body.allow(keys).entries()) read_setting(key, node, scope);
  std::optional<Pipeline::ScopeGuard> guard;
  at_line_of(body, [&] { guard.emplace(pipeline_, scope); });
  const std::string outer = prefix_;
  if (!scope.name.empty()) prefix_ += scope.name + "/";
  add_steps(body["blocks"]);
  prefix_ = outer;
}

void Builder::read_setting(const std::string& key, const Yaml& node, Scope& scope) {
  const auto integer = [&](Reading reading = Reading::integer) {
    return values_.read(node, reading, &Value::as_integer);
  };
  const auto flag = [&] { return values_.read(node, Reading::flag, &Value::as_bool); };
  if (key == "name") scope.name = values_.read(node, Reading::text, &Value::as_text);
  if (key == "gulp_nframe") scope.gulp_nframe = integer();
  if (key == "buffer_nframe") scope.buffer_nframe = integer();
  if (key == "buffer_factor") scope.buffer_factor = integer();
  if (key == "buffer_nbyte") scope.buffer_nbyte = integer(Reading::size);
  if (key == "gpu") scope.gpu = values_.read(node, Reading::integer, small_integer);
  if (key == "fuse") scope.fuse = flag();
  if (key == "guarantee") scope.guarantee = flag();
  if (key != "core") return;
  scope.core = values_.read(node, Reading::integer, [](const Value& value) {
    std::vector<int> cores;
    for (const Value& each : value.is_list() ? value.as_list() : Value::List{value})
      cores.push_back(small_integer(each));
    return cores;
  });
}

Builder::Step Builder::read_step(const std::string& type, const Yaml& body) {
  Step step{body, type_named(type, body)};
  const std::vector<Parameter>& parameters = step.type.parameters;
  if (body && !body.is_map() && parameters.empty()) body.refuse("it takes no parameters");

  auto entries = body.is_map() ? body.entries() : decltype(body.entries())();
  if (body && !body.is_map()) entries.emplace_back(main_parameter(parameters), body);

  std::vector<std::string> known;
  known.reserve(parameters.size());
  for (const Parameter& parameter : parameters) known.push_back(parameter.name);
  known.emplace_back("from");
  if (step.type.kind == BlockKind::view) known.emplace_back("ranks");
  known.insert(known.end(), scope_keys.begin(),
               step.type.kind == BlockKind::view ? scope_keys.begin() + 1 : scope_keys.end());
  for (const auto& [key, node] : entries) {
    if (std::ranges::count(known, key) == 0) {
      node.called(type).refuse(
          fmt::format("there is no parameter '{}'{}", key, hint_for(key, node, known)));
    }
    if (const auto parameter = std::ranges::find(parameters, key, &Parameter::name);
        parameter != parameters.end()) {
      if (!node) node.refuse("it has no value");
      step.arguments[key] = values_.read(node, reading_of(*parameter));
      step.places.emplace(key, node);
    } else if (key == "from") {
      step.inputs = values_.read(node, Reading::text, [&](const Value& names) {
        std::vector<Stream> streams;
        for (const std::string& name : ParameterType<std::vector<std::string>>::read(names))
          streams.push_back(stream_named(name));
        return streams;
      });
    } else {
      read_setting(key, node, step.scope);
    }
  }
  return step;
}

Stream Builder::stream_named(const std::string& name) const {
  for (std::string prefix = prefix_;; prefix.resize(prefix.rfind('/', prefix.size() - 2) + 1)) {
    if (const auto found = streams_.find(prefix + name); found != streams_.end()) {
      if (!found->second) fail("{} is a sink, and has no output", name);
      return *found->second;
    }
    if (prefix.size() < 2) break;
  }
  std::vector<std::string> names;
  for (const auto& [each, stream] : streams_) {
    if (stream) names.push_back(each);
  }
  fail("no block or view before this line is called '{}'{}", name, suggestion(name, names));
}

void Builder::name_stream(const std::string& name, std::optional<Stream> stream) {
  if (!streams_.emplace(name, std::move(stream)).second) fail("the name '{}' is taken", name);
}

void Builder::add_view(const Step& step, View view) {
  if (step.inputs && step.inputs->size() != 1)
    fail("a view takes one input, not {}", step.inputs->size());
  if (step.inputs) end_ = step.inputs->front();
  if (!end_) fail("it needs an input: start with a source");
  const auto transform = [view, line = step.place.line()](Header header) {
    try {
      return view(std::move(header));
    } catch (const Error& error) {
      throw ViewError(fmt::format("line {}: {}", line, error.what()));
    }
  };
  end_ = end_->through({view.name, transform});
  if (!step.scope.name.empty()) name_stream(prefix_ + step.scope.name, end_);
}

void Builder::add_block(const Step& step, std::unique_ptr<Block> block) {
  const auto* multi = dynamic_cast<const MultiBlock*>(block.get());
  const int noutput = multi == nullptr ? 1 : multi->noutput();
  const bool follows = end_ && takes_input(*block);
  if (!end_ && !step.inputs && takes_input(*block) && has_left_steps_)
    fail("it has no input on rank {}: start with a source or receive", values_.placement().rank());
  const std::vector<Stream> inputs =
      step.inputs.value_or(follows ? std::vector{*end_} : std::vector<Stream>());
  const Block& added = pipeline_.add(std::move(block), inputs, step.scope);
  end_ = noutput > 0 ? Stream(added) : inputs.front();
  places_.emplace(added.name(), step.place);
  name_stream(added.name(), noutput > 0 ? end_ : std::nullopt);
  for (int output = 0; output < noutput && noutput > 1; ++output)
    name_stream(fmt::format("{}:{}", added.name(), output), Stream(added, output));
}

}  // namespace bifrost::detail::script
