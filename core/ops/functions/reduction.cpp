#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/functions/calls.hpp>
#include <bifrost/core/ops/functions/reduction.hpp>
#include <bifrost/core/ops/functions/signature.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost {

struct Reduction::State {
  static constexpr const char* total_name = "total";

  explicit State(ReductionOptions given)
      : options(std::move(given)),
        signature(options.inputs, options.outputs),
        fields(detail::concerning(
            "state", [&] { return detail::parse_declarations(options.state, true); })) {
    if (fields.empty()) {
      fields = signature.outputs();
      if (fields.size() == 1) fields[0].name.clear();
    }
    check_texts();
    if (detail::trim(options.finish).empty()) options.finish = default_finish();
  }

  bool is_plain() const { return fields[0].name.empty(); }

  void check_texts() const {
    for (const auto& [name, text] : {std::pair("map", &options.map),
                                     {"combine", &options.combine},
                                     {"identity", &options.identity}}) {
      if (detail::trim(*text).empty()) detail::fail("there is no {}", name);
    }
    for (const auto* list : {&signature.inputs(), &signature.outputs()}) {
      if (std::ranges::count(*list, total_name, &detail::Declaration::name) > 0)
        detail::fail("'{}' is what finish calls the state, so it cannot be a name", total_name);
    }
    std::vector<std::string> names;
    names.reserve(fields.size());
    for (const detail::Declaration& field : fields) names.push_back(field.name);
    if (!is_plain()) detail::concerning("state", [&] { detail::check_names(names); });
  }

  std::string default_finish() const {
    std::string text;
    for (const detail::Declaration& output : signature.outputs()) {
      if (is_plain() && signature.outputs().size() == 1) return output.name + " = total";
      if (std::ranges::count(fields, output.name, &detail::Declaration::name) == 0)
        detail::fail("the state has no field '{}', so there must be a finish", output.name);
      text += fmt::format("{0} = total.{0};", output.name);
    }
    return text;
  }

  detail::Routine routine_for(const detail::TypeNames& placeholders) const {
    detail::Reducer reducer{total_name, {}, options.map, options.combine, options.identity};
    for (const detail::Declaration& field : fields)
      reducer.state.push_back({field.name, detail::type_in_map(field.dtype(placeholders))});
    detail::Routine routine{.name = options.name,
                            .passes = {{.reducers = {reducer}, .finish = options.finish}},
                            .types = detail::types_in_code(placeholders),
                            .preamble = options.preamble};
    for (const detail::Declaration& input : signature.inputs())
      routine.parameters.push_back({input.name});
    for (const detail::Declaration& output : signature.outputs())
      routine.parameters.push_back({.name = output.name, .is_output = true, .per_row = true});
    return routine;
  }

  ReductionOptions options;
  detail::Signature signature;
  std::vector<detail::Declaration> fields;
};

Reduction::Reduction(ReductionOptions options)
    : state_(detail::concerning(std::string(options.name),
                                [&] { return std::make_shared<State>(std::move(options)); })) {}

Results Reduction::results(const std::vector<MapValue>& inputs, const Over& over) const {
  return detail::concerning(state_->options.name, [&] {
    const detail::Signature::Call call = state_->signature.match(inputs, {});
    return detail::reduction_results(call.inputs, over, call.output_types);
  });
}

std::vector<Array> Reduction::operator()(const std::vector<MapValue>& inputs,
                                         const Over& over) const {
  std::vector<Array> outputs = results(inputs, over).allocate();
  (*this)(inputs, {outputs.begin(), outputs.end()}, over);
  return outputs;
}

void Reduction::operator()(const std::vector<MapValue>& inputs,
                           const std::vector<ArrayView>& outputs, const Over& over) const {
  detail::concerning(state_->options.name, [&] {
    if (outputs.empty()) detail::fail("the list of outputs is empty");
    detail::Signature::Call call = state_->signature.match(inputs, outputs);
    detail::run_reduction(state_->routine_for(call.placeholders), std::move(call.inputs), outputs,
                          over);
  });
}

}  // namespace bifrost
