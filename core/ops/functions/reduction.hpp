#pragma once

#include <bifrost/core/ops/functions/results.hpp>
#include <bifrost/core/ops/map/map.hpp>

namespace bifrost {

/// `map`, `combine` and `identity` each give a state: as expressions, one for each of its fields,
/// or as statements that end in `return`.
struct ReductionOptions {
  /// Types and names, as for `Elementwise`.
  std::string inputs;
  std::string outputs;
  /// One type, or types and names. By default, those of the outputs.
  std::string state{};
  /// Of the inputs' elements, and of `_index`, their place among the reduced axes.
  std::string map;
  /// Of the states `a` and `b`, which come in any order and grouping.
  std::string combine;
  std::string identity;
  /// Statements that set the outputs from the state `total`, and from `_count`. By default each
  /// takes the field of its name.
  std::string finish{};
  std::string preamble{};
  std::string name = "reduction";
};

/// A reduction over any axes, compiled for the types and the device of its arguments, which
/// broadcast. docs/arrays.md has the details. Safe from any thread.
class Reduction {
 public:
  explicit Reduction(ReductionOptions options);

  std::vector<Array> operator()(const std::vector<MapValue>& inputs, const Over& over = {}) const;
  void operator()(const std::vector<MapValue>& inputs, const std::vector<ArrayView>& outputs,
                  const Over& over) const;

  Results results(const std::vector<MapValue>& inputs, const Over& over = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace bifrost
