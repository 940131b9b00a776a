#pragma once

#include <bifrost/core/jit/language.hpp>

namespace bifrost::detail {

struct TypedName {
  std::string name;
  DType dtype;
};

/// One reduction. Each of its texts is a list of expressions, one for each field of the state, or
/// else statements that return the state.
struct Reducer {
  /// What `Sweep::finish` calls the result.
  std::string name;
  /// A single field with no name makes the state a plain number.
  std::vector<TypedName> state;
  std::string map;
  /// Of `a` and `b`, in any order and grouping.
  std::string combine;
  std::string identity;
};

/// One sweep over the elements of a row.
struct Sweep {
  /// Statements for each element. The reducers' maps see what they declare, and `_index`.
  std::string code{};
  std::vector<Reducer> reducers{};
  /// Statements for the row, which may set what is carried, and in the last pass the row's outputs.
  std::string finish{};
};

/// A kernel that takes each row of some arrays through several passes. A row is all the elements
/// that differ only along the reduced axes, and has `_count` of them.
struct Routine {
  /// What fits into the arguments and the shared memory of any GPU.
  static constexpr int most_arrays = 15;
  static constexpr int most_numbers = 24;
  static constexpr int most_state_nbyte = 128;

  struct Parameter {
    std::string name;
    bool is_output = false;
    /// Whether an array is the same all along a row. Only then does a finish see it.
    bool per_row = false;
  };

  /// What errors and lists of the kernel cache call it.
  std::string name;
  std::vector<Parameter> parameters{};
  /// What a row's finish leaves for its later passes.
  std::vector<TypedName> carried{};
  std::vector<Sweep> passes{};
  TypeNames types{};
  std::string preamble{};
};

}  // namespace bifrost::detail
