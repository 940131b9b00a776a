#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/jit/language.hpp>
#include <bifrost/core/jit/map_text.hpp>

namespace bifrost::detail {

struct MapVariable {
  std::string name;
  /// Whole bytes, and not 16-bit floats.
  DType dtype;
  bool is_array = false;
  /// The axes that code can index: not a frame axis, nor one that makes vectors.
  int rank = 0;
  /// 0 for plain elements.
  int vector_length = 0;
  bool writable = false;
};

/// All that a compiled `map` depends on. No length, stride or value is part of it.
struct MapSpec {
  std::string_view code;
  std::string_view extra_code;
  std::vector<std::string> axis_names;
  /// The axes of the index, without any frame axis.
  int rank = 0;
  std::vector<MapVariable> variables;
  bool on_gpu = false;
  TypeNames types{};
  /// What errors call the extra code.
  std::string_view extra_code_name = "extra_code";
};

/// A `map` as text for a compiler, and how that text takes its arguments.
///
/// The arguments are an unused slot, one for each scalar, then the layout of each array, then a
/// nest. Its operands are the frame number, the indices, the elements, and the starts of the
/// arrays.
struct MapSource {
  static constexpr std::size_t scalar_slot_nbyte = 16;

  MapSource(const MapSpec& spec, const MapText& code);

  int nindex = 0;
  // Positions among the variables.
  std::vector<int> scalars;
  std::vector<int> elements;
  std::vector<int> arrays;
  /// The elements that a GPU's thread takes at once where all strides are 1.
  int width = 1;
  /// Which of `elements` is never read, and so may be written past the CPU's caches; or -1.
  int streamed = -1;
  /// Whether the body can be given copies of the elements in place of the elements.
  bool takes_copies = true;
  std::string text;

  int element_operand(std::size_t i) const { return 1 + nindex + static_cast<int>(i); }
  int array_operand(std::size_t i) const { return element_operand(elements.size() + i); }
  int noperand() const { return array_operand(arrays.size()); }
};

/// Throws unless the names can be those of variables and axes.
void check_names(const MapSpec& spec);

}  // namespace bifrost::detail
