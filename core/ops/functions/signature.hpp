#pragma once

#include <bifrost/core/jit/language.hpp>
#include <bifrost/core/ops/map/map.hpp>

namespace bifrost::detail {

/// One entry of a list such as "T x, real(T) power".
struct Declaration {
  std::string name;
  /// A data type, or a capital letter that stands for one.
  std::string base;
  /// What is applied to it, the outermost first.
  std::vector<std::string> modifiers;

  bool has_placeholder() const { return base.size() == 1; }
  /// Throws if its letter is not among those.
  DType dtype(const TypeNames& placeholders) const;
  std::string type_text() const;
};

/// Only with `allows_unnamed` may the list be a single type with no name.
std::vector<Declaration> parse_declarations(std::string_view text, bool allows_unnamed = false);

/// One of our names for a type, or NumPy's.
DType declared_type(std::string_view name);

/// The type that a sum of those is kept in.
DType wide_type(DType dtype);

/// The parameters of a user's function.
class Signature {
 public:
  /// What they come to in one call.
  struct Call {
    TypeNames placeholders;
    /// Numbers have been given their declared types.
    MapValues inputs;
    std::vector<DType> output_types;
  };

  Signature(std::string_view inputs, std::string_view outputs);

  /// `outputs` is empty if they are yet to be made.
  Call match(const std::vector<MapValue>& inputs, const std::vector<ArrayView>& outputs) const;

  const std::vector<Declaration>& inputs() const { return inputs_; }
  const std::vector<Declaration>& outputs() const { return outputs_; }

 private:
  std::vector<Declaration> inputs_;
  std::vector<Declaration> outputs_;
};

}  // namespace bifrost::detail
