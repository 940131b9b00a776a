#include <bifrost/blocks/dsp/map_block.hpp>
#include <bifrost/blocks/pipeline/lambda_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <limits>

namespace bifrost {

/// Numbers, with the types that the original Bifrost gives those of Python.
template <>
struct ParameterType<MapValues> {
  static std::string name() { return "numbers by name"; }

  static MapValue read_number(const Value& value) {
    if (value.is_list()) {
      const Value::List& parts = value.as_list();
      if (parts.size() != 2)
        detail::fail("a complex number is a list of 2 numbers, not of {}", parts.size());
      return std::complex<float>(std::complex(parts[0].as_number(), parts[1].as_number()));
    }
    if (value.is_bool()) return value.as_bool();
    if (!value.is_integer()) return static_cast<float>(value.as_number());
    const std::int64_t whole = value.as_integer();
    return std::in_range<std::int32_t>(whole) ? MapValue(static_cast<std::int32_t>(whole)) : whole;
  }

  static MapValues read(const Value& value) {
    MapValues numbers;
    for (const auto& [name, number] : value.as_map())
      numbers.emplace_back(name, read_number(number));
    return numbers;
  }

  static Value show(const MapValues& /*defaults*/) { return Value::Map(); }
};

namespace {

using detail::fail;

class JoiningMap final : public MultiBlock {
 public:
  JoiningMap(std::string code, MapBlockOptions options)
      : MultiBlock(1), code_(std::move(code)), options_(std::move(options)) {}

  std::string type() const override { return "map"; }
  bool takes_device_memory() const override { return true; }

  std::vector<Header> on_sequences(const std::vector<Header>& inputs) override {
    if (inputs.size() != options_.inputs.size()) {
      fail("it has {} inputs, but names for {}: {}", inputs.size(), options_.inputs.size(),
           detail::join(options_.inputs));
    }
    const auto frames_of = [](const Header& header) { return header.axes[header.frame_axis()]; };
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (reaches_gpu(input_space(static_cast<int>(i))) != reaches_gpu(input_space(0))) {
        fail("'{}' is in {} memory and '{}' is in {}: copy one to the other's space",
             options_.inputs[0], to_string(input_space(0)), options_.inputs[i],
             to_string(input_space(static_cast<int>(i))));
      }
      const Axis first = frames_of(inputs[0]);
      if (const Axis own = frames_of(inputs[i]);
          first.scale && own.scale && (own.scale != first.scale || own.unit != first.unit)) {
        detail::warn(
            "{}: the frames of '{}' and '{}' have different times; the output has the first's",
            name(), options_.inputs[0], options_.inputs[i]);
      }
    }
    return {map_.emplace(code_, options_, inputs, input_space(0)).output()};
  }

  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) override {
    arrays_.clear();
    WriteGulp& out = outputs[0];
    out.ignore_input_gaps();
    for (const ReadGulp& in : inputs) {
      arrays_.push_back(in.data());
      for (const Gap& gap : in.gaps()) out.flag(map_->map_gap(gap, in.data().shape()));
    }
    map_->run(arrays_, out.data(), out.box(), out.gaps(), &WorkerPool::shared());
  }

 private:
  std::string code_;
  MapBlockOptions options_;
  std::optional<detail::StreamMap> map_;
  std::vector<ArrayView> arrays_;
};

struct Parameters : MapBlockOptions {
  std::string code;
};

const Registration registration =
    Declare<Parameters>(
        "map", BlockKind::transform,
        "Runs your own C++ statements on every element, compiled for the CPU or the GPU.")
        .required("code", &Parameters::code, "Such as out = in * gain")
        .optional("dtype", &Parameters::dtype, "The output type; by default the first input's")
        .optional("constants", &Parameters::constants, "A pair of numbers is a complex one")
        .optional("axis_names", &Parameters::axis_names,
                  "A name for the index on each axis of a frame")
        .optional("shape", &Parameters::shape,
                  "The lengths of an output frame; by default the input's")
        .optional("extra_code", &Parameters::extra_code, "Functions and macros")
        .optional("inputs", &Parameters::inputs, "What the code calls each input")
        .optional("output", &Parameters::output, "What the code calls the output")
        .made_by(
            [](const Parameters& parameters) { return map_block(parameters.code, parameters); });

}  // namespace

std::unique_ptr<Block> map_block(const std::string& code, MapBlockOptions options) {
  if (options.inputs.empty()) fail("map needs a name for at least one input");
  // The caller's arrays may be gone, or still being made on its GPU, when the pipeline runs.
  for (auto& [name, value] : options.constants) value = detail::constant_in(Space::system, value);
  if (options.inputs.size() > 1) return std::make_unique<JoiningMap>(code, std::move(options));
  return make_operation("map", [code, options = std::move(options)](Plan& plan) {
    detail::add_map(plan, code, options);
  });
}

}  // namespace bifrost
