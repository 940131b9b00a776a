#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/jit/language.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <set>

namespace bifrost::detail {
namespace {

bool is_keyword(std::string_view name) {
  constexpr std::string_view keywords =
      " alignas alignof and asm auto bool break case catch char class const constexpr continue "
      "decltype default delete do double else enum explicit export extern false float for friend "
      "goto if inline int long mutable namespace new noexcept not nullptr operator or private "
      "protected public register return short signed sizeof static struct switch template this "
      "throw true try typedef typename union unsigned using virtual void volatile while xor ";
  return keywords.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

}  // namespace

std::string type_in_code(DType dtype) {
  const int nbit = dtype.component_nbit();
  std::string name = fmt::format("{}int{}_t", dtype.is_unsigned() ? "u" : "", nbit);
  if (dtype.is_floating()) name = nbit == 64 ? "double" : "float";
  return dtype.is_complex() ? fmt::format("Complex<{}>", nbit == 4 ? "FourBit" : name) : name;
}

std::string language_for(std::string_view code, bool on_gpu) {
  std::string text;
  const auto include = [&](std::string_view file) {
    text += fmt::format("#include <bifrost/core/jit/{}.cuh>\n", file);
  };
  if (!on_gpu) include("host_library");
  include("complex");
  include("indexing");
  include("special");
  if (follows_numpy(code)) include("numpy_complex");
  return text;
}

std::string type_definitions(const TypeNames& types) {
  std::string text;
  for (const auto& [name, dtype] : types)
    text += fmt::format("typedef {} {};\n", type_in_code(dtype), name);
  return text;
}

void check_names(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!is_identifier(name) || name[0] == '_' || is_keyword(name)) {
      fail(
          "'{}' cannot be a name: use letters, digits and _, start with a letter, and avoid "
          "keywords",
          name);
    }
    if (!seen.insert(name).second) fail("the name '{}' is given twice", name);
  }
}

}  // namespace bifrost::detail
