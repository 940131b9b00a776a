#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>

namespace bifrost::das {

Command built_in(std::string name, std::string summary, std::vector<Command::Argument> arguments,
                 std::function<Step(const Call&)> plan, int least_gathered, int most_gathered) {
  return {std::move(name),
          std::move(summary),
          std::move(arguments),
          std::move(plan),
          true,
          true,
          least_gathered,
          most_gathered,
          "",
          true};
}

Command unfused(Command command) {
  command.fuses = false;
  return command;
}

Step mapped(const Field& result, const std::string& code, const MapValues& arrays) {
  const MapBlockOptions options{
      .dtype = result.dtype, .constants = arrays, .inputs = {"x"}, .output = "y"};
  return {.result = result,
          .extend = [code, options](Plan& plan) { detail::add_map(plan, code, options); }};
}

Step by_lines(const Field& result, int axis, LineWork work) {
  const auto kernel = [axis, work = std::move(work)](const ArrayView& in, const ArrayView& out,
                                                     const Box&) {
    // A sequence is one chunk.
    const auto lines = [&](const ArrayView& tile) {
      return tile.transposed({2 - axis, 0, 1 + axis});
    };
    const auto flat = [](const ArrayView& all) {
      return all.restrided({all.shape()[0], all.shape()[2]}, {all.strides()[0], all.strides()[2]});
    };
    work(flat(lines(in)).read_only(), flat(lines(out)));
  };
  const auto extend = [kernel, axis, dtype = result.dtype,
                       length = result.along(axis).length](Plan& plan) {
    plan.header().dtype = dtype;
    plan.header().axes[1 + axis].length = length;
    plan.add_stage(detail::strided_kernel(dtype, {{1 + axis, length}}, kernel));
  };
  return {.result = result, .extend = extend};
}

Step as_column(Step step) {
  std::swap(step.result.rows, step.result.columns);
  step.extend = [extend = step.extend](Plan& plan) {
    extend(plan);
    Header column = plan.header();
    std::swap(column.axes[1].length, column.axes[2].length);
    plan.add_view(column);
  };
  return step;
}

std::string literal(double number, DType dtype) {
  return fmt::format("{}({:a})", dtype.component_nbit() == 64 ? "double" : "float", number);
}

void require_real(const Field& field) {
  if (field.dtype.is_complex()) detail::fail("its input is complex: take its abs or real first");
}

}  // namespace bifrost::das
