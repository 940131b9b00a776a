// A command for fibre-sensing graphs: bifrost das system.json --plugin libdas_command.so

#include <bifrost/bifrost.hpp>

namespace bf = bifrost;

namespace {

bf::das::Step plan_selection(const bf::das::Call& call) {
  const double low = call.number("min_val");
  const double high = call.number("max_val");
  return {.result = call.inputs[0].with("f64"),
          .compute = [=](std::span<const bf::ArrayView> inputs, const bf::ArrayView& out) {
            bf::map("y = x > low && x <= high",
                    {{"x", inputs[0]}, {"y", out}, {"low", low}, {"high", high}});
          }};
}

const bf::das::Registration bounded_select({.name = "bounded_select",
                                            .summary = "1 between the limits, and elsewhere 0",
                                            .arguments = {{"min_val", 0}, {"max_val", 1}},
                                            .plan = plan_selection,
                                            .runs_on_gpu = true});

}  // namespace
