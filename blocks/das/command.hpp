#pragma once

#include <bifrost/core/ops/plan/plan.hpp>
#include <filesystem>
#include <span>

// The commands of distpy's graphs, and how to add to them. docs/das.md has an example.
namespace bifrost::das {

/// One axis of a value.
struct Dimension {
  enum class Kind : std::uint8_t { other, depth, time };

  Index length = 1;
  Kind kind = Kind::other;
  /// The samples in a metre or a second; 0 if that is not known.
  double rate = 0;
  /// The depth or the time of each entry. A transform leaves them, for its inverse.
  std::shared_ptr<const std::vector<double>> coordinates{};

  /// Whether its entries are the bins of a transform.
  bool is_spectrum = false;

  /// The entries `begin`, `begin + step`, and so on before `end`. The step may be negative.
  Dimension part(Index begin, Index end, Index step = 1) const;
};

/// What a node gives for each chunk.
struct Field {
  DType dtype;
  Dimension rows;
  Dimension columns{};
  /// Whether it has only one axis, which is then its rows.
  bool is_flat = false;
  /// Of the samples that it comes from, in Hz.
  double sample_rate = 0;

  Shape shape() const { return {rows.length, columns.length}; }
  Dimension& along(int axis) { return axis == 0 ? rows : columns; }
  const Dimension& along(int axis) const { return axis == 0 ? rows : columns; }
  Field with(DType other) const {
    Field result = *this;
    result.dtype = other;
    return result;
  }
};

/// A node as its command sees it, for chunks of one shape. What reads an argument throws if that is
/// of the wrong kind.
struct Call {
  /// With the defaults filled in.
  Value::Map arguments{};
  /// The main input, and then the gathered ones.
  std::vector<Field> inputs{};
  /// For messages, such as "node 3 (butter)".
  std::string title{};
  std::filesystem::path out_directory{};
  /// With --distpy-compat, the loci in one of distpy's boxes.
  std::optional<Index> compat_box{};
  /// Whether the chunk is what was left at the end of a recording.
  bool is_remnant = false;

  bool has(std::string_view name) const { return !find(arguments, name).is_null(); }
  double number(std::string_view name) const;
  Index integer(std::string_view name, Index least = -(Index{1} << 31),
                Index most = Index{1} << 31) const;
  std::string text(std::string_view name) const;
  /// A single number counts as a list of one.
  std::vector<double> numbers(std::string_view name) const;
  /// The argument "axis", as 0 for the main input's rows or 1 for its columns.
  int axis() const;
};

/// What a node does to each such chunk.
struct Step {
  Field result;
  /// Fills the result. All the arrays are dense, and have two axes. On a GPU it queues its work.
  std::function<void(std::span<const ArrayView> inputs, const ArrayView& out)> compute{};
  /// In place of that, for a command that fuses and has one input: extends a plan whose axes are
  /// the chunk, the rows and the columns.
  std::function<void(Plan& plan)> extend{};
  /// In place of both, for a writer: writes one chunk's file, from arrays on the host.
  std::function<void(std::span<const ArrayView> inputs, const std::filesystem::path& file)> write{};
};

struct Command {
  struct Argument {
    std::string name;
    Value default_value{};
  };

  std::string name;
  std::string summary{};
  std::vector<Argument> arguments{};
  /// Throws if the call is wrong. It may be called long before its step, and touches no samples.
  std::function<Step(const Call& call)> plan{};
  /// If not, values on a GPU are copied to the host and back for it.
  bool runs_on_gpu = false;
  bool fuses = false;
  /// How many gathered inputs it takes. Any more are ignored.
  int least_gathered = 0;
  int most_gathered = 0;
  /// Such as ".png". It makes the command a writer, which takes `directory_out`, and whose value is
  /// its main input.
  std::string extension{};
  /// The pipeline knows what some of its own commands do, so leave this false.
  bool is_built_in = false;
};

/// Offers a command to every graph, for the life of the process. It may replace a built-in one.
class Registration {
 public:
  Registration(Command command);
};

/// The built-in commands and the registered ones, by name.
std::vector<Command> commands();

/// The same as a page of Markdown.
std::string command_reference();

}  // namespace bifrost::das
