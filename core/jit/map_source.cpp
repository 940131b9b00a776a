#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/kernel_text.hpp>
#include <bifrost/core/jit/diagnostics.hpp>
#include <bifrost/core/jit/map_source.hpp>

namespace bifrost::detail {
namespace {

std::string type_name(const MapVariable& variable) {
  std::string name = type_in_code(variable.dtype);
  if (variable.vector_length == 0) return name;
  return fmt::format("Vector<{}, {}>", name, variable.vector_length);
}

class Writer {
 public:
  Writer(const MapSpec& spec, const MapText& text, const MapSource& source)
      : spec_(spec), text_(text), source_(source) {}

  std::string write() {
    // The user's text comes last, so that its macros and mistakes touch nothing of ours.
    result_ = language_for(text_.code, spec_.on_gpu);
    declare_arguments();
    list_operands();
    add("{};", signature());
    add("#include <bifrost/core/jit/map_{}.cuh>", spec_.on_gpu ? "gpu" : "cpu");
    result_ = with_includes(result_) + type_definitions(spec_.types);

    add("#line 1 \"{}\"\n{}\n", extra_code_file, text_.compiled_extra_code);
    define_body();
    return result_;
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> line, Args&&... args) {
    fmt::format_to(std::back_inserter(result_), line, std::forward<Args>(args)...);
    result_ += '\n';
  }

  const MapVariable& variable(int position) const { return spec_.variables[position]; }

  std::string qualified_type(int position) const {
    return fmt::format("{}_type{}", variable(position).writable ? "" : "const ", position);
  }

  void declare_arguments() {
    for (int i = 0; i < std::ssize(spec_.variables); ++i) {
      add("typedef {} _type{};", type_name(variable(i)), i);
    }
    add("namespace bifrost::detail::jit {{");
    add("constexpr int nindex = {}, noperand = {};", source_.nindex, source_.noperand());
    add("struct alignas({}) Values {{", MapSource::scalar_slot_nbyte);
    // An empty struct would have a size of its own choosing.
    add("  Offset unused[2];");
    for (const int i : source_.scalars) {
      add("  alignas({0}) _type{1} scalar{1};", MapSource::scalar_slot_nbyte, i);
    }
    for (std::size_t i = 0; i < source_.arrays.size(); ++i) {
      add("  alignas({}) Layout<{}> layout{};", MapSource::scalar_slot_nbyte,
          variable(source_.arrays[i]).rank, source_.array_operand(i));
    }
    add("}};\nstruct Arguments {{ Values values; gpu::Nest<noperand> nest; }};\n}}");
  }

  void list_operands() {
    std::string indices;
    std::string elements;
    std::string arrays;
    for (int axis = 0; axis < source_.nindex; ++axis) indices += fmt::format(" X({})", 1 + axis);
    for (std::size_t i = 0; i < source_.elements.size(); ++i) {
      const MapVariable& each = variable(source_.elements[i]);
      const char* store = !each.writable                       ? "never"
                          : text_.usage.at(each.name).assigned ? "always"
                                                               : "if_changed";
      elements += fmt::format(" X({}, {}, {})", source_.element_operand(i),
                              qualified_type(source_.elements[i]), store);
    }
    for (std::size_t i = 0; i < source_.arrays.size(); ++i) {
      arrays +=
          fmt::format(" X({}, {})", source_.array_operand(i), qualified_type(source_.arrays[i]));
    }
    add("#define BIFROST_INDICES(X){}\n#define BIFROST_ELEMENTS(X){}", indices, elements);
    add("#define BIFROST_ARRAYS(X){}\n#define BIFROST_WIDTH {}", arrays, source_.width);
    if (spec_.on_gpu || source_.streamed < 0) return;
    add("#define BIFROST_STREAMED {}\n#define BIFROST_STREAMED_SIZE sizeof(_type{})",
        source_.element_operand(source_.streamed), source_.elements[source_.streamed]);
  }

  std::string signature() const {
    std::string text = fmt::format(
        "static __device__ __forceinline__ void _body(const bifrost::detail::jit::Values& _values, "
        "const bifrost::detail::jit::Indices<{}> _, const long long _frame",
        source_.nindex);
    for (const int i : source_.elements)
      text += fmt::format(", {}& _element{}", qualified_type(i), i);
    for (const int i : source_.arrays) text += fmt::format(", {}* _start{}", qualified_type(i), i);
    return text + ")";
  }

  void name_variables() {
    for (int axis = 0; axis < std::ssize(spec_.axis_names); ++axis) {
      add("const int {} = _[{}];", spec_.axis_names[axis], axis);
    }
    for (int i = 0; i < std::ssize(spec_.variables); ++i)
      add("typedef _type{} {}_type;", i, variable(i).name);
    for (const int i : source_.scalars)
      add("const _type{0} {1} = _values.scalar{0};", i, variable(i).name);
    for (const int i : source_.elements) add("auto& {} = _element{};", variable(i).name, i);
    for (std::size_t k = 0; k < source_.arrays.size(); ++k) {
      const int i = source_.arrays[k];
      add("const bifrost::detail::jit::Indexed<{}, {}> {}(_start{}, _values.layout{});",
          qualified_type(i), variable(i).rank, MapText::array_object(variable(i).name), i,
          source_.array_operand(k));
    }
  }

  void define_body() {
    add("{} {{", signature());
    name_variables();
    // Such a macro acts only before a bracket, so the bare name is still the element.
    for (const int i : source_.arrays) {
      add("#define {}(...) {}(__VA_ARGS__)", variable(i).name,
          MapText::array_object(variable(i).name));
    }
    add("{{\n#line 1 \"{}\"\n{}\n\n;}}}}", code_file, text_.compiled_code);
  }

  const MapSpec& spec_;
  const MapText& text_;
  const MapSource& source_;
  std::string result_;
};

}  // namespace

void check_names(const MapSpec& spec) {
  if (!spec.axis_names.empty() && std::ssize(spec.axis_names) != spec.rank) {
    fail("there are {} axis_names for {} axes", spec.axis_names.size(), spec.rank);
  }
  std::vector<std::string> names = spec.axis_names;
  for (const MapVariable& variable : spec.variables) names.push_back(variable.name);
  check_names(names);
}

MapSource::MapSource(const MapSpec& spec, const MapText& code) {
  if (code.uses_index_vector || !spec.axis_names.empty()) nindex = spec.rank;
  takes_copies = !code.has_atomics;
  constexpr int most_in_registers = 8;
  width = spec.on_gpu && nindex == 0 ? most_in_registers : 1;
  for (int i = 0; i < std::ssize(spec.variables); ++i) {
    const MapVariable& variable = spec.variables[i];
    if (!variable.is_array) {
      scalars.push_back(i);
      continue;
    }
    const Usage& usage = code.usage.at(variable.name);
    if (usage.as_array) arrays.push_back(i);
    if (usage.as_element) {
      if (usage.only_overwritten && variable.writable && variable.vector_length == 0) {
        streamed = static_cast<int>(elements.size());
      }
      elements.push_back(i);
      width = std::min(width, LoopNest::widest_nbit / variable.dtype.element_nbit());
    }
    if (usage.as_element && (usage.addressed || variable.vector_length > 0)) takes_copies = false;
    if (usage.as_array || !takes_copies) width = 1;
  }
  if (noperand() > LoopNest::max_operands) {
    fail("the code uses {} arrays and indices, but at most {} are possible", noperand() - 1,
         LoopNest::max_operands - 1);
  }
  text = Writer(spec, code, *this).write();
}

}  // namespace bifrost::detail
