#pragma once

#include <bifrost/core/ops/functions/results.hpp>
#include <bifrost/core/ops/map/map.hpp>

namespace bifrost {

struct ElementwiseOptions {
  /// Types and names, such as "T x, f32 gain". A capital letter is whatever type the call has.
  std::string inputs;
  std::string outputs;
  /// Statements in the language of `map`, for any type that `bodies` does not have.
  std::string body{};
  /// For the types of the first input, such as "cf32, cf64" or "integer". The first to fit is used.
  std::vector<std::pair<std::string, std::string>> bodies{};
  /// Functions and macros.
  std::string preamble{};
  /// What errors and lists of the kernel cache call it.
  std::string name = "elementwise";
};

/// A function of each element, compiled for the types and the device of its arguments, which
/// broadcast. docs/arrays.md has the details. Safe from any thread.
class Elementwise {
 public:
  explicit Elementwise(ElementwiseOptions options);

  std::vector<Array> operator()(const std::vector<MapValue>& inputs) const;
  /// The outputs may overlap the inputs.
  void operator()(const std::vector<MapValue>& inputs, const std::vector<ArrayView>& outputs) const;

  Results results(const std::vector<MapValue>& inputs) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace bifrost
