#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/kernel_text.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/routine_source.hpp>
#include <bifrost/core/jit/tokens.hpp>

namespace bifrost::detail {
namespace {

constexpr Index widest_field_nbyte = 16;

Index nbyte_of_fields(const std::vector<TypedName>& fields) {
  Index nbyte = 0;
  Index alignment = 1;
  for (const TypedName& field : fields) {
    const Index size = field.dtype.element_nbit() / 8;
    nbyte = round_up(nbyte, size) + size;
    alignment = std::max(alignment, size);
  }
  return round_up(nbyte, alignment);
}

bool is_plain(const Reducer& reducer) {
  return reducer.state.size() == 1 && reducer.state[0].name.empty();
}

/// A number within a struct: its type, and the way to it.
struct Leaf {
  std::string type;
  std::string path;
};

class RoutineWriter {
 public:
  RoutineWriter(const Routine& routine, const std::vector<MapVariable>& variables,
                const RoutineLayout& layout, RoutineSource& source)
      : routine_(routine), variables_(variables), layout_(layout), source_(source) {
    for (int i = 0; i < std::ssize(variables); ++i)
      (variables[i].is_array ? arrays_ : numbers_).push_back(i);
  }

  void write() {
    std::string all_texts;
    for_each_text(routine_, [&](const std::string& text) { all_texts += text; });
    source_.text = language_for(all_texts, layout_.on_gpu);
    add("#include <bifrost/core/jit/routine.cuh>");
    declare_arguments();
    declare_layout();
    declare_carried();
    add("template <int> struct _pass;");
    for (int pass = 0; pass < npass(); ++pass) declare_pass(pass);
    add("#include <bifrost/core/jit/routine_{}.cuh>", layout_.on_gpu ? "gpu" : "cpu");
    // The user's text comes last, so that its macros and mistakes touch nothing of ours.
    source_.text = with_includes(source_.text) + type_definitions(routine_.types);
    add("{}", quoted("preamble", routine_.preamble));
    for (int pass = 0; pass < npass(); ++pass) define_pass(pass);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> line, Args&&... args) {
    fmt::format_to(std::back_inserter(source_.text), line, std::forward<Args>(args)...);
    source_.text += '\n';
  }

  int npass() const { return static_cast<int>(routine_.passes.size()); }

  std::string qualified_type(int i) const {
    return fmt::format("{}_type{}", routine_.parameters[i].is_output ? "" : "const ", i);
  }

  void declare_arguments() {
    for (int i = 0; i < std::ssize(variables_); ++i)
      add("typedef {} _type{};", type_in_code(variables_[i].dtype), i);
    add("struct alignas({}) _numbers {{\n  long long count;", MapSource::scalar_slot_nbyte);
    for (const int i : numbers_)
      add("  alignas({0}) _type{1} number{1};", MapSource::scalar_slot_nbyte, i);
    add("}};");
    std::string list;
    for (std::size_t k = 0; k < arrays_.size(); ++k)
      list += fmt::format(" X({}, {})", k + 1, qualified_type(arrays_[k]));
    add("#define BIFROST_ARRAYS(X){}", list);
  }

  void declare_layout() {
    add("#define BIFROST_IN_PIECES {:d}", layout_.in_pieces);
    add("namespace bifrost::detail::jit {{");
    add("constexpr int noperand = {}, npass = {};", arrays_.size() + 1, npass());
    add("constexpr int state_nbyte = {};", state_nbyte(routine_));
    add("constexpr bool is_flat = {}, along = {};", layout_.is_flat, layout_.along);
    add("constexpr int width = {}, depth = {}, nwoven = {};", layout_.width, layout_.depth,
        layout_.nwoven);
    if (!layout_.on_gpu) {
      add("constexpr int element_steps[] = {{{}}}, row_steps[] = {{{}}};",
          fmt::join(layout_.element_steps, ", "), fmt::join(layout_.row_steps, ", "));
    }
    add("struct Arguments {{ _numbers numbers; gpu::Split split; gpu::Nest<noperand> rows, "
        "elements; }};\n}}");
  }

  // Many of a struct, with an array for each of its numbers, which is what vectorises.
  void declare_lanes(const std::string& name, const std::vector<Leaf>& leaves) {
    if (layout_.on_gpu) return;
    std::string loads;
    std::string stores;
    add("template <int n> struct {}_lanes {{", name);
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      add("  alignas(64) {} leaf{}[n];", leaves[i].type, i);
      loads += fmt::format(" one.{} = leaf{}[lane];", leaves[i].path, i);
      stores += fmt::format(" leaf{}[lane] = one.{};", i, leaves[i].path);
    }
    add("  __forceinline__ {0} get(int lane) const {{ {0} one;{1} return one; }}", name, loads);
    add("  __forceinline__ void set(int lane, const {}& one) {{{} }}\n}};", name, stores);
  }

  static void add_leaves(std::vector<Leaf>& leaves, DType dtype, const std::string& path) {
    if (!dtype.is_complex() || dtype.component_nbit() < 8)
      return leaves.push_back({type_in_code(dtype), path});
    for (const char* part : {".real", ".imag"})
      leaves.push_back({type_in_code(dtype.as_real()), path + part});
  }

  void declare_carried() {
    std::vector<Leaf> leaves;
    add("struct _carried {{");
    for (const TypedName& field : routine_.carried) {
      add("  {} {};", type_in_code(field.dtype), field.name);
      add_leaves(leaves, field.dtype, field.name);
    }
    add("}};");
    declare_lanes("_carried", leaves);
  }

  // Its constructor converts as assignment does, which braces alone would refuse to.
  void declare_reducer(const std::string& type, const Reducer& reducer) {
    if (is_plain(reducer)) return add("typedef {} {};", type_in_code(reducer.state[0].dtype), type);
    std::vector<std::string> types;
    std::vector<std::string> parameters;
    std::vector<std::string> initialisers;
    add("struct {} {{", type);
    for (std::size_t i = 0; i < reducer.state.size(); ++i) {
      add("  {} {};", type_in_code(reducer.state[i].dtype), reducer.state[i].name);
      types.push_back(fmt::format("class _given{}", i));
      parameters.push_back(fmt::format("const _given{0}& _{0}", i));
      initialisers.push_back(fmt::format("{}(_{})", reducer.state[i].name, i));
    }
    add("  {}() = default;", type);
    add("  template <class... _given> __device__ {}(const _given&...) {{ "
        "static_assert(sizeof...(_given) == {}, "
        "\"give one expression for each field of the state\"); }}",
        type, reducer.state.size());
    add("  template <{}> __device__ __forceinline__ {}({}) : {} {{}}\n}};", join(types, ", "), type,
        join(parameters, ", "), join(initialisers, ", "));
  }

  void declare_pass(int pass) {
    const std::vector<Reducer>& reducers = routine_.passes[pass].reducers;
    std::vector<Leaf> leaves;
    std::string members;
    for (std::size_t f = 0; f < reducers.size(); ++f) {
      declare_reducer(fmt::format("_reducer{}_{}", pass, f), reducers[f]);
      members += fmt::format(" _reducer{0}_{1} reducer{1};", pass, f);
      for (const TypedName& field : reducers[f].state) {
        add_leaves(leaves, field.dtype,
                   fmt::format("reducer{}{}{}", f, is_plain(reducers[f]) ? "" : ".", field.name));
      }
    }
    add("struct _state{} {{{} }};", pass, members);
    add("static_assert(sizeof(_state{}) <= bifrost::detail::jit::state_nbyte);", pass);
    declare_lanes(fmt::format("_state{}", pass), leaves);
    add("template <> struct _pass<{0}> {{\n  using State = _state{0};", pass);
    if (!layout_.on_gpu) add("  template <int n> using Lanes = _state{}_lanes<n>;", pass);
    add("}};\n{};\n{};\n{};\n{};", identity_head(pass), combine_head(pass), visit_head(pass),
        finish_head(pass));
  }

  static std::string head(std::string_view result, std::string_view name, std::string_view rest) {
    return fmt::format("static __device__ __forceinline__ {} {}(const _numbers& _values{})", result,
                       name, rest);
  }
  static std::string state_type(int pass) { return fmt::format("_state{}", pass); }

  std::string array_parameters() const {
    std::string text;
    for (const int i : arrays_) text += fmt::format(", {}& _element{}", qualified_type(i), i);
    return text;
  }

  static std::string identity_head(int pass) {
    return head(state_type(pass), "_identity", fmt::format(", _pass<{}>", pass));
  }
  static std::string combine_head(int pass) {
    return head(state_type(pass), "_combine",
                fmt::format(", const _state{0}& _a, const _state{0}& _b", pass));
  }
  std::string visit_head(int pass) const {
    return head(state_type(pass), "_visit",
                fmt::format(", _pass<{}>, const _carried& _row, const long long _index{}", pass,
                            array_parameters()));
  }
  std::string finish_head(int pass) const {
    return head(
        "void", "_finish",
        fmt::format(", const _state{}& _totals, _carried& _row{}", pass, array_parameters()));
  }

  // The compiler then counts its lines from 1, under a name by which its errors are traced.
  std::string quoted(const std::string& name, const std::string& text) {
    std::vector<UserText>& texts = source_.user_texts;
    texts.push_back({fmt::format("user_text_{}_", texts.size()), name, normalised_code(text)});
    return fmt::format("\n#line 1 \"{}\"\n{}\n\n", texts.back().file, texts.back().text);
  }

  std::string reducer_value(int pass, std::size_t f, const std::string& name,
                            const std::string& text, const std::string& declarations = "") {
    const std::string body = quoted(name, text);
    std::vector<Token> tokens = split_tokens(source_.user_texts.back().text);
    const bool has_statements =
        std::ranges::any_of(tokens, [](const Token& token) { return token.text == "return"; });
    const std::string type = fmt::format("_reducer{}_{}", pass, f);
    return fmt::format("[&]() __attribute__((always_inline)) -> {} {{ {} {{ {} }} }}()", type,
                       declarations,
                       has_statements ? body + ";" : fmt::format("return {}({});", type, body));
  }

  void name_numbers() {
    add("const long long _count = _values.count;");
    for (const int i : numbers_) {
      add("typedef _type{0} {1}_type; const _type{0} {1} = _values.number{0};", i,
          routine_.parameters[i].name);
    }
  }

  template <class IsSeen>
  void name_row(IsSeen is_seen) {
    name_numbers();
    for (const int i : arrays_) {
      add("typedef _type{} {}_type;", i, routine_.parameters[i].name);
      if (is_seen(routine_.parameters[i]))
        add("auto& {} = _element{};", routine_.parameters[i].name, i);
    }
    for (const TypedName& field : routine_.carried) add("auto& {0} = _row.{0};", field.name);
  }

  void define_pass(int pass) {
    using Parameter = Routine::Parameter;
    const Sweep& texts = routine_.passes[pass];
    std::vector<std::string> identities;
    std::vector<std::string> combinations;
    std::vector<std::string> maps;
    std::string totals;
    for (std::size_t f = 0; f < texts.reducers.size(); ++f) {
      const Reducer& reducer = texts.reducers[f];
      identities.push_back(reducer_value(pass, f, "identity", reducer.identity));
      combinations.push_back(
          reducer_value(pass, f, "combine", reducer.combine,
                        fmt::format("auto a = _a.reducer{0}, b = _b.reducer{0};", f)));
      maps.push_back(reducer_value(pass, f, "map", reducer.map));
      totals += fmt::format("const auto {} = _totals.reducer{};\n", reducer.name, f);
    }
    for (const auto& [start, values] : {std::pair(identity_head(pass), &identities),
                                        std::pair(combine_head(pass), &combinations)}) {
      add("{} {{", start);
      name_numbers();
      add("return {{{}}};\n}}", join(*values, ", "));
    }
    add("{} {{", visit_head(pass));
    name_row([](const Parameter& each) { return !each.is_output || !each.per_row; });
    add("{{{};\nreturn {{{}}};\n}}}}", quoted("code", texts.code), join(maps, ", "));

    add("{} {{", finish_head(pass));
    const bool is_last = pass + 1 == npass();
    name_row([&](const Parameter& each) { return each.per_row && (is_last || !each.is_output); });
    add("{}{{{};}}}}", totals, quoted("finish", texts.finish));
  }

  const Routine& routine_;
  const std::vector<MapVariable>& variables_;
  const RoutineLayout& layout_;
  RoutineSource& source_;
  // Positions among the variables.
  std::vector<int> arrays_;
  std::vector<int> numbers_;
};

}  // namespace

RoutineSource::RoutineSource(const Routine& routine, const std::vector<MapVariable>& variables,
                             const RoutineLayout& layout) {
  RoutineWriter(routine, variables, layout, *this).write();
}

Index state_nbyte(const Routine& routine) {
  Index most = 1;
  for (const Sweep& pass : routine.passes) {
    Index nbyte = 0;
    for (const Reducer& reducer : pass.reducers)
      nbyte += round_up(nbyte_of_fields(reducer.state), widest_field_nbyte);
    most = std::max(most, nbyte);
  }
  return most;
}

Index carried_nbyte(const Routine& routine) {
  return std::max<Index>(1, nbyte_of_fields(routine.carried));
}

}  // namespace bifrost::detail
