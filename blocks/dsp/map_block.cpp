#include <bifrost/blocks/dsp/map_block.hpp>
#include <bifrost/blocks/dsp/map_numbers.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <limits>

namespace bifrost {

namespace {

using detail::fail;

/// What a map of one input and one of several share.
template <class Kind>
class MapBase : public Kind {
 public:
  std::string type() const override { return "map"; }

 protected:
  template <class... Args>
  MapBase(std::string code, MapBlockOptions options, Args... args)
      : Kind(args...),
        code_(std::move(code)),
        options_(std::move(options)),
        numbers_(shown_numbers()) {
    if (!numbers_.empty()) this->declare_live("constants", numbers_);
  }

  std::string code_;
  MapBlockOptions options_;

 private:
  Value::Map shown_numbers() const {
    return ParameterType<MapValues>::show(options_.constants).as_map();
  }

  void on_change(Index /*frame*/) override {
    detail::change_numbers(options_.constants, numbers_);
    numbers_ = shown_numbers();
  }

  Value::Map numbers_;
};

class FusingMap final : public MapBase<OperationBlock> {
 public:
  FusingMap(std::string code, MapBlockOptions options)
      : MapBase(std::move(code), std::move(options)) {}

  void on_sequence(Plan& plan) override { detail::add_map(plan, code_, options_); }
};

class JoiningMap final : public MapBase<MultiBlock> {
 public:
  JoiningMap(std::string code, MapBlockOptions options)
      : MapBase(std::move(code), std::move(options), 1) {}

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
        .live()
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
  return std::make_unique<FusingMap>(code, std::move(options));
}

}  // namespace bifrost
