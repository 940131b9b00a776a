#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/map_text.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <bifrost/core/ops/functions/calls.hpp>
#include <bifrost/core/ops/functions/elementwise.hpp>
#include <bifrost/core/ops/functions/signature.hpp>
#include <bifrost/core/ops/map/operands.hpp>

namespace bifrost {
namespace {

// Throws if the word is neither a kind nor a type.
bool word_covers(std::string_view word, DType dtype) {
  const bool is_integer = !dtype.is_complex() && !dtype.is_floating();
  if (word == "complex") return dtype.is_complex();
  if (word == "real") return !dtype.is_complex();
  if (word == "floating") return !dtype.is_complex() && dtype.is_floating();
  if (word == "integer") return is_integer;
  if (word == "signed") return is_integer && !dtype.is_unsigned();
  if (word == "unsigned") return is_integer && dtype.is_unsigned();
  if (word == "float" || word == "int")
    detail::fail("'{}' could be a kind or a type: say floating, integer, f32 or i32", word);
  return detail::declared_type(word) == dtype;
}

std::vector<std::string> words_for_types(const std::string& list) {
  const std::string text = detail::normalised_code(list);
  std::vector<std::string> words;
  for (const detail::Token& token : detail::split_tokens(text)) {
    if (token.text != ",") word_covers(words.emplace_back(token.text), DType());
  }
  return words;
}

}  // namespace

struct Elementwise::State {
  explicit State(ElementwiseOptions given)
      : options(std::move(given)), signature(options.inputs, options.outputs) {
    if (options.body.empty() && options.bodies.empty()) detail::fail("there is no body");
    for (const auto& [list, body] : options.bodies) types.push_back(words_for_types(list));
  }

  const std::string& body_for(const MapValues::value_type& first) const {
    std::vector<std::string> known;
    for (std::size_t i = 0; i < types.size(); ++i) {
      for (const std::string& word : types[i]) {
        if (word_covers(word, first.second.dtype())) return options.bodies[i].second;
        known.push_back(word);
      }
    }
    if (!options.body.empty()) return options.body;
    detail::fail("'{}' is {}, but there are bodies only for {}", first.first,
                 first.second.dtype().name(), detail::join(known));
  }

  // If so, nothing that it reads after the store can matter.
  bool stores_once(const std::string& body) const {
    const std::string& output = signature.outputs()[0].name;
    return signature.outputs().size() == 1 &&
           detail::MapText(body, options.preamble, {output}).usage.at(output).only_overwritten;
  }

  ElementwiseOptions options;
  detail::Signature signature;
  /// For each of the bodies.
  std::vector<std::vector<std::string>> types;
};

Elementwise::Elementwise(ElementwiseOptions options)
    : state_(detail::concerning(std::string(options.name),
                                [&] { return std::make_shared<State>(std::move(options)); })) {}

Results Elementwise::results(const std::vector<MapValue>& inputs) const {
  return detail::concerning(state_->options.name, [&] {
    const detail::Signature::Call call = state_->signature.match(inputs, {});
    const detail::WorkSite site(call.inputs);
    return Results{call.output_types, detail::broadcast_of(call.inputs), site.space(), site.gpu()};
  });
}

std::vector<Array> Elementwise::operator()(const std::vector<MapValue>& inputs) const {
  std::vector<Array> outputs = results(inputs).allocate();
  (*this)(inputs, {outputs.begin(), outputs.end()});
  return outputs;
}

void Elementwise::operator()(const std::vector<MapValue>& inputs,
                             const std::vector<ArrayView>& outputs) const {
  const ElementwiseOptions& options = state_->options;
  detail::concerning(options.name, [&] {
    if (outputs.empty()) detail::fail("the list of outputs is empty");
    detail::Signature::Call call = state_->signature.match(inputs, outputs);
    MapValues& values = call.inputs;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      values.emplace_back(state_->signature.outputs()[i].name, outputs[i]);
    const Shape shape = detail::broadcast_of(values);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape() == shape) continue;
      detail::fail("'{}' has the shape {}, not {}", state_->signature.outputs()[i].name,
                   outputs[i].shape().to_string(), shape.to_string());
    }
    const std::string& body = state_->body_for(values[0]);
    detail::copy_overlapped_inputs(values, [&] { return state_->stores_once(body); });
    detail::run_map(body, values, {.func_name = options.name, .extra_code = options.preamble},
                    detail::types_in_code(call.placeholders), "preamble");
  });
}

}  // namespace bifrost
