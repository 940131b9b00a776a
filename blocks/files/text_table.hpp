#pragma once

#include <bifrost/core/array/shape.hpp>
#include <complex>
#include <filesystem>
#include <optional>
#include <vector>

namespace bifrost::detail {

/// A table of mostly numbers, as a person or a spreadsheet saved it.
struct TextTable {
  struct Row {
    Index line;
    std::vector<std::string> cells;
  };
  std::vector<Row> rows;
  /// The comments before the first row with a number, cut into cells in the same way.
  std::vector<Row> comments;
  bool is_parted_by_blanks = false;
};

/// Finds the separator by itself. Blank lines and comments are no rows.
TextTable read_table(const std::filesystem::path& path);

/// The runs of letters in a title, in lower case.
std::vector<std::string> words_in(std::string_view title);

/// With a decimal point or a decimal comma.
std::optional<double> number_in_cell(std::string_view text);
/// The same, or such as "1-2j".
std::optional<std::complex<double>> complex_in_cell(std::string_view cell);

}  // namespace bifrost::detail
