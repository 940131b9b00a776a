#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/jit/diagnostics.hpp>
#include <bifrost/core/jit/map_source.hpp>
#include <bifrost/core/jit/routine.hpp>

namespace bifrost::detail {

/// What a routine's compiled code assumes about the arrays.
struct RoutineLayout {
  /// For a step that is known only when the code runs.
  static constexpr int any_step = -1;

  bool on_gpu = false;
  bool in_pieces = false;
  /// Whether one loop runs through a row.
  bool is_flat = false;
  // On the CPU, `width` lanes work side by side, along one row or each on a row of its own. Each
  // takes `depth` elements at a time.
  bool along = true;
  int width = 1;
  int depth = 1;
  /// The rows whose elements alternate in memory, and so share the lanes along them.
  int nwoven = 1;
  // For each operand, from one element of a row to the next, and from one row to the next.
  std::vector<int> element_steps{};
  std::vector<int> row_steps{};
};

/// A routine as text for a compiler.
///
/// Its arguments are a slot for `_count` and one for each number, a `gpu::Split`, a nest over the
/// rows and a nest over the elements of a row. Their operands are `_index` and the arrays.
struct RoutineSource {
  /// There is a variable for each of the routine's parameters.
  RoutineSource(const Routine& routine, const std::vector<MapVariable>& variables,
                const RoutineLayout& layout);

  std::string text;
  std::vector<UserText> user_texts;
};

// No less than these take on any device.
Index state_nbyte(const Routine& routine);
Index carried_nbyte(const Routine& routine);

/// Calls `visit` for each text that the routine's author wrote.
template <class Visit>
void for_each_text(const Routine& routine, Visit visit) {
  visit(routine.preamble);
  for (const Sweep& pass : routine.passes) {
    visit(pass.code);
    visit(pass.finish);
    for (const Reducer& reducer : pass.reducers) {
      for (const std::string* text : {&reducer.map, &reducer.combine, &reducer.identity})
        visit(*text);
    }
  }
}

}  // namespace bifrost::detail
