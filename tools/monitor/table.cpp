#include <fmt/format.h>
#include <langinfo.h>

#include <algorithm>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/table.hpp>
#include <clocale>
#include <cmath>
#include <cwchar>
#include <numeric>

namespace bifrost::monitor {
namespace {

constexpr int gutter = 2;

int character_width(std::string_view character) {
  wchar_t wide = 0;
  std::mbstate_t state{};
  if (!has_unicode() ||
      std::mbrtowc(&wide, character.data(), character.size(), &state) != character.size())
    return 1;
  return wcwidth(wide) < 0 ? 1 : wcwidth(wide);
}

// The longest start of printable text that fits, and the columns that it takes.
std::pair<std::string_view, int> start_within(std::string_view text, int width) {
  std::size_t end = 0;
  int used = 0;
  while (end < text.size()) {
    const std::size_t length = std::max<std::size_t>(1, detail::utf8_length(text.substr(end)));
    const int own = character_width(text.substr(end, length));
    if (own > width - used) break;
    used += own;
    end += length;
  }
  return {text.substr(0, end), used};
}

int width_of(std::string_view text) { return start_within(text, any_width).second; }

}  // namespace

bool has_unicode() {
  static const bool has =
      std::setlocale(LC_CTYPE, "") != nullptr && std::string_view(nl_langinfo(CODESET)) == "UTF-8";
  return has;
}

std::string fitted(const std::string& text, int width) {
  std::string safe = detail::printable(text);
  if (width_of(safe) <= width) return safe;
  return std::string(start_within(safe, width - 1).first) + (has_unicode() ? "…" : "~");
}

std::string bar(double share) {
  constexpr int width = 10;
  std::string text;
  for (int i = 0; i < width; ++i)
    text += i + 0.5 < share * width ? (has_unicode() ? "■" : "#") : (has_unicode() ? "·" : ".");
  return text;
}

void print(const Lines& lines) {
  for (const Line& line : lines) fmt::print("{}\n", detail::printable(line.text));
}

void Table::add(const std::vector<std::string>& cells, Style style) {
  Row& row = rows_.emplace_back(Row{{}, style});
  for (const std::string& cell : cells) row.cells.push_back(detail::printable(cell));
  row.cells.resize(columns_.size());
}

std::vector<int> Table::widths_within(int width) const {
  constexpr int roomy_text = 30;
  constexpr int least_text = 8;
  std::vector<int> widths(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const Row& row : rows_) widths[i] = std::max(widths[i], width_of(row.cells[i]));
    if (widths[i] > 0 || columns_[i].luxury == 0)
      widths[i] = std::max(widths[i], width_of(columns_[i].title));
  }
  const auto excess = [&] {
    const auto nshown =
        static_cast<int>(std::ranges::count_if(widths, [](int each) { return each > 0; }));
    return std::accumulate(widths.begin(), widths.end(), 0) + gutter * (nshown - 1) - width;
  };
  const auto shrink_texts = [&](int least) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].is_text && columns_[i].luxury == 0)
        widths[i] -= std::clamp(excess(), 0, std::max(0, widths[i] - least));
    }
  };
  const std::vector<int> wanted = widths;
  shrink_texts(roomy_text);
  for (int luxury = std::ranges::max(columns_, {}, &Column::luxury).luxury;
       luxury > 0 && excess() > 0; --luxury) {
    for (std::size_t i = 0; i < columns_.size(); ++i)
      widths[i] = columns_[i].luxury == luxury ? 0 : widths[i];
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) widths[i] = widths[i] > 0 ? wanted[i] : 0;
  shrink_texts(roomy_text);
  shrink_texts(least_text);
  return widths;
}

Line Table::line_of(const Row& row, const std::vector<int>& widths) const {
  std::string text;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::string cell = fitted(row.cells[i], widths[i]);
    const std::string padding(widths[i] - width_of(cell), ' ');
    text += (columns_[i].is_text ? cell + padding : padding + cell) + std::string(gutter, ' ');
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return {text, row.style};
}

void Table::append_to(Lines& lines, int width) const {
  const std::vector<int> widths = widths_within(width);
  Row titles{{}, Style::heading};
  for (const Column& column : columns_) titles.cells.push_back(column.title);
  lines.push_back(line_of(titles, widths));
  for (const Row& row : rows_) lines.push_back(line_of(row, widths));
}

}  // namespace bifrost::monitor
