#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/blocks/files/text_table.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t most_entries = 1 << 21;
// Beyond this, a cell is not tried as a number, nor as blanks before a quote.
constexpr std::size_t longest_number = 256;

void check_count(std::size_t nentry) {
  if (nentry > most_entries) fail("a table of text may have {} entries: use .npy", most_entries);
}

std::string plain_text(const InputFile& file) {
  constexpr Index most_nbyte = 64 << 20;
  if (file.size() > most_nbyte) fail("a table of text may have {}", format_bytes(most_nbyte));
  std::string bytes = as_utf8(file.read_text(0, file.size()));
  if (bytes.find('\0') != std::string::npos) fail("it is not text: save it as CSV");
  // The last three are a typographer's minus, a space that does not break, and a byte order mark.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> plainer{
      {{"\r\n", "\n"},
       {"\r", "\n"},
       {"\x1A", ""},
       {"\xE2\x88\x92", "-"},
       {"\xC2\xA0", " "},
       {"\xEF\xBB\xBF", ""}}};
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view plain(rest.begin(), std::ranges::find_if(rest, [](char c) {
                                   return c == '\r' || c == '\x1A' || (c & 0x80) != 0;
                                 }));
    text += plain;
    rest.remove_prefix(plain.size());
    if (rest.empty()) break;
    const auto* found = std::ranges::find_if(
        plainer, [&](const auto& each) { return rest.starts_with(each.first); });
    text += found == plainer.end() ? rest.substr(0, 1) : found->second;
    rest.remove_prefix(found == plainer.end() ? 1 : found->first.size());
  }
  return text;
}

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::size_t comment_mark_length(std::string_view text) {
  for (const char* spreadsheet_error :
       {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (text.starts_with(spreadsheet_error)) return 0;
  }
  return text.starts_with("//") ? 2 : text.starts_with('#') || text.starts_with('%') ? 1 : 0;
}

// A space stands for any run of blanks.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"' && is_quoted && line.substr(i).starts_with("\"\"")) {
      cells.back() += line[i++];
    } else if (c == '"' && (is_quoted ||
                            (cells.back().size() < longest_number && trim(cells.back()).empty()))) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && (separator == ' ' ? is_blank(c) : c == separator)) {
      if (separator != ' ' || !cells.back().empty()) cells.emplace_back();
      check_count(cells.size());
    } else if (!is_quoted && i > 0 && (c == '#' || c == '%' || c == '/') &&
               comment_mark_length(line.substr(i)) > 0 &&
               (is_blank(line[i - 1]) || number_in_cell(cells.back())) && cells.size() > 1) {
      break;
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (separator == '|' && trim(line).starts_with('|') && !cells.empty()) cells.erase(cells.begin());
  return cells;
}

Index count_numbers(const Cells& cells) {
  return std::ranges::count_if(
      cells, [](const std::string& cell) { return complex_in_cell(cell).has_value(); });
}

struct Line {
  Index number;
  std::string_view text;
  bool is_comment;
};

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (Index number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    // Rules, and a spreadsheet's empty rows and its note of the separator.
    if (line.find_first_not_of(" \t,;|\"-=+:`") == std::string_view::npos ||
        line.starts_with("sep="))
      continue;
    const std::string_view start = trim(line).substr(trim(line).starts_with('"') ? 1 : 0);
    const std::size_t mark = comment_mark_length(start);
    lines.push_back({number, mark > 0 ? start.substr(mark) : line, mark > 0});
    check_count(lines.size());
  }
  return lines;
}

// The one that gives the most numbers. Blanks come last, since names may hold them.
char separator_of(const std::vector<Line>& lines) {
  constexpr std::size_t most_nline = 200;
  constexpr std::size_t most_length = 1 << 12;
  char best = ' ';
  Index most = 0;
  for (const char separator : {';', '|', '\t', ','}) {
    Index count = 0;
    std::size_t nline = 0;
    for (const Line& line : lines) {
      if (line.is_comment) continue;
      if (++nline > most_nline) break;
      const Cells cells = cells_of(line.text.substr(0, most_length), separator);
      const bool runs_together = std::ranges::any_of(cells, [](const std::string& cell) {
        const Cells words = cells_of(cell, ' ');
        return words.size() > 1 && count_numbers(words) == std::ssize(words);
      });
      if (runs_together) {
        count -= std::ssize(cells);
      } else if (line.text.find(separator) != std::string_view::npos) {
        count += count_numbers(cells);
      }
    }
    if (count > most) std::tie(best, most) = std::pair(separator, count);
  }
  return best;
}

TextTable table_in(std::string_view text) {
  const std::vector<Line> lines = lines_of(text);
  const char separator = separator_of(lines);
  TextTable table;
  table.is_parted_by_blanks = separator == ' ';
  bool has_numbers = false;
  std::size_t nentry = 0;
  for (const Line& line : lines) {
    TextTable::Row row{line.number, cells_of(line.text, separator)};
    check_count(nentry += row.cells.size());
    if (row.cells.empty() || (line.is_comment && has_numbers)) continue;
    has_numbers = has_numbers || (!line.is_comment && count_numbers(row.cells) > 0);
    (line.is_comment ? table.comments : table.rows).push_back(std::move(row));
  }
  return table;
}

}  // namespace

std::vector<std::string> words_in(std::string_view title) {
  std::vector<std::string> words(1);
  for (const char c : lower_case(title)) {
    if (c >= 'a' && c <= 'z') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::optional<double> number_in_cell(std::string_view text) {
  if (text.size() > longest_number) return std::nullopt;
  std::string cell(text);
  const std::size_t comma = cell.find(',');
  if (comma != std::string::npos && comma + 1 < cell.size() &&
      std::isdigit(static_cast<unsigned char>(cell[comma + 1])) != 0)
    cell[comma] = '.';
  return parse_number(cell);
}

std::optional<std::complex<double>> complex_in_cell(std::string_view cell) {
  if (cell.size() > longest_number) return std::nullopt;
  if (cell.starts_with('(') && cell.ends_with("j)")) cell = cell.substr(1, cell.size() - 2);
  if (const auto real = number_in_cell(cell)) return *real;
  if (!cell.ends_with('j') && !cell.ends_with('i')) return std::nullopt;
  std::string text(cell.substr(0, cell.size() - 1));
  std::erase(text, ' ');
  if (const auto imaginary = number_in_cell(text)) return std::complex(0.0, *imaginary);
  for (std::size_t sign = 0; (sign = text.find_first_of("+-", sign + 1)) != std::string::npos;) {
    const auto real = number_in_cell(text.substr(0, sign));
    const auto imaginary = number_in_cell(text.substr(sign));
    if (real && imaginary) return std::complex(*real, *imaginary);
  }
  return std::nullopt;
}

TextTable read_table(const std::filesystem::path& path) {
  const InputFile file(path);
  return concerning(path.string(), [&] { return table_in(plain_text(file)); });
}

}  // namespace bifrost::detail
