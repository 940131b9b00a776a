#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace bifrost::monitor {

enum class Style : std::uint8_t { plain, strong, heading, good, warning, bad };

/// Text from data is spelled out when a line is shown, so it cannot steer the terminal.
struct Line {
  std::string text{};
  Style style = Style::plain;
};
using Lines = std::vector<Line>;

inline constexpr int any_width = std::numeric_limits<int>::max();

/// Whether the locale, which it sets from the environment, has more than ASCII.
bool has_unicode();
/// Printable, and cut to that many columns of a terminal.
std::string fitted(const std::string& text, int width);
/// Ten columns wide.
std::string bar(double share);
void print(const Lines& lines);

struct Column {
  std::string title;
  bool is_text = false;
  /// On a narrow screen the highest goes first. 0 stays.
  int luxury = 0;
};

class Table {
 public:
  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(const std::vector<std::string>& cells, Style style = Style::plain);
  bool is_empty() const { return rows_.empty(); }
  void append_to(Lines& lines, int width = any_width) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Style style;
  };

  /// 0 for a column that is left out.
  std::vector<int> widths_within(int width) const;
  Line line_of(const Row& row, const std::vector<int>& widths) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace bifrost::monitor
