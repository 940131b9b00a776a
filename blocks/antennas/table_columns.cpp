#include <bifrost/blocks/antennas/table_columns.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <set>

namespace bifrost::detail {
namespace {

using Words = std::vector<std::string>;
using Places = std::vector<std::size_t>;

const std::map<std::string, double> length_units{
    {"m", 1},     {"metres", 1}, {"meters", 1},       {"metre", 1},
    {"meter", 1}, {"km", 1e3},   {"kilometres", 1e3}, {"kilometers", 1e3},
    {"cm", 1e-2}, {"mm", 1e-3},  {"ft", 0.3048},      {"feet", 0.3048}};

bool is_among(const std::string& word, const Words& words) {
  return std::ranges::count(words, word) > 0;
}
bool is_unit_word(const std::string& word) {
  return length_units.contains(word) || word == "deg" || word == "degrees";
}

struct ColumnTitle {
  std::string text;
  Words words{};
  /// Units, and whatever is in brackets.
  Words notes{};

  explicit ColumnTitle(std::string given = "") : text(std::move(given)) {
    const std::size_t bracket = std::min(text.size(), text.find_first_of("(["));
    notes = words_in(text.substr(bracket));
    for (const std::string& word : words_in(text.substr(0, bracket)))
      (is_unit_word(word) ? notes : words).push_back(word);
  }
};

// Blanks may have parted a title from its unit, and a label such as "columns:" is none.
std::vector<ColumnTitle> titles_in(const TextTable::Row& row) {
  std::vector<ColumnTitle> titles;
  for (const std::string& cell : row.cells) {
    if (titles.empty() && cell.ends_with(':')) continue;
    if ((cell.starts_with('(') || cell.starts_with('[')) && !titles.empty() &&
        !titles.back().words.empty() && titles.back().notes.empty()) {
      titles.back() = ColumnTitle(titles.back().text + cell);
    } else {
      titles.emplace_back(cell);
    }
  }
  return titles;
}

// By the first of the names that any has. Of several, the plainest: "x" rather than "x error".
std::optional<std::size_t> column_called(const std::vector<ColumnTitle>& titles,
                                         const Words& names) {
  std::optional<std::size_t> best;
  for (const std::string& name : names) {
    for (std::size_t i = 0; i < titles.size(); ++i) {
      if (is_among(name, titles[i].words) &&
          (!best || titles[i].words.size() < titles[*best].words.size()))
        best = i;
    }
    if (best) break;
  }
  return best;
}

std::optional<TableColumns> named_columns(const std::vector<ColumnTitle>& titles) {
  using Frame = TableColumns::Frame;
  const std::array<std::tuple<Frame, Words, Words>, 4> kinds{
      {{Frame::local, {"east", "easting"}, {"north", "northing"}},
       {Frame::local_or_geocentric, {"x"}, {"y"}},
       {Frame::geodetic, {"latitude", "lat"}, {"longitude", "lon", "long"}},
       {Frame::local, {"e"}, {"n"}}}};
  for (const auto& [frame, first, second] : kinds) {
    const Words heights{frame == Frame::local_or_geocentric ? "z" : "up",
                        "up",
                        "u",
                        "z",
                        "height",
                        "h",
                        "altitude",
                        "alt",
                        "elevation",
                        "elev",
                        "ele",
                        "vertical"};
    TableColumns columns{frame,
                         {column_called(titles, first), column_called(titles, second),
                          column_called(titles, heights)}};
    if (!columns.coordinates[0] || !columns.coordinates[1] ||
        columns.coordinates[0] == columns.coordinates[1])
      continue;
    std::vector<ColumnTitle> others = titles;
    for (const auto& column : columns.coordinates) {
      if (column) others[*column] = ColumnTitle();
    }
    columns.name = column_called(others, {"name", "antenna", "ant", "station", "stand", "id",
                                          "number", "no", "index", "pad", "tile"});
    return columns;
  }
  return std::nullopt;
}

// Nothing if the title has no unit.
std::optional<double> metres_in(const ColumnTitle& title, const Words& own_direction) {
  std::optional<double> metres;
  const auto refuse = [&](const std::string& word) {
    fail(
        "the title '{}' says '{}', but it takes m, km, cm, mm or ft to the east, north and up, or "
        "degrees",
        printable(title.text), word);
  };
  for (const std::string& word : title.notes) {
    if (length_units.contains(word)) metres = length_units.at(word);
    if (!is_unit_word(word) && !is_among(word, own_direction) &&
        !is_among(word, {"in", "wgs", "itrf", "ecef", "enu", "asl"}))
      refuse(word);
  }
  if (is_among("in", title.notes) && title.notes.size() == 1) refuse("in");
  for (const std::string& word : title.words) {
    if (is_among(word,
                 {"ns", "lambda", "wavelengths", "rad", "inch", "inches", "west", "south", "down"}))
      refuse(word);
  }
  return metres;
}

// Where nothing has been read as a unit, one that is mentioned must not pass for metres.
void refuse_stray_units(const TextTable& table, TableRows headings) {
  for (const TableRows lines : {headings, TableRows(table.comments)}) {
    for (const TextTable::Row& line : lines) {
      const Words words = words_in(join(line.cells));
      for (std::size_t i = 0; i < words.size(); ++i) {
        if (!length_units.contains(words[i]) || length_units.at(words[i]) == 1) continue;
        if (i == 0 || is_among(words[i - 1], {"in", "unit", "units"}))
          fail("line {0} mentions {1}: put the unit in each title, as 'east ({1})'", line.line,
               words[i]);
      }
    }
  }
}

Places numeric_columns(TableRows rows) {
  Places numeric;
  for (std::size_t i = 0; i < rows.front().cells.size(); ++i) {
    const auto count = std::ranges::count_if(rows, [&](const auto& row) {
      return i < row.cells.size() && number_in_cell(row.cells[i]);
    });
    if (2 * count >= std::ssize(rows)) numeric.push_back(i);
  }
  return numeric;
}

std::optional<std::size_t> first_text_column(TableRows rows) {
  const Places numeric = numeric_columns(rows);
  for (std::size_t i = 0; i < rows.front().cells.size(); ++i) {
    if (std::ranges::count(numeric, i) == 0 && !rows.front().cells[i].empty()) return i;
  }
  return std::nullopt;
}

TableColumns columns_by_content(TableRows rows) {
  TableColumns columns{.name = first_text_column(rows)};
  Places numeric = numeric_columns(rows);
  if (numeric.size() < 2) fail("its lines do not have their numbers in the same columns");
  std::set<double> whole;
  for (const TextTable::Row& row : rows) {
    for (std::size_t i = numeric.back() + 1; i < row.cells.size(); ++i) {
      if (i != columns.name && number_in_cell(row.cells[i]))
        fail("line {} has more numbers than line {}", row.line, rows.front().line);
    }
    const double number = number_at(row, numeric[0]);
    if (row.cells[numeric[0]].find_first_not_of("0123456789") == std::string::npos)
      whole.insert(number);
  }
  const bool may_be_numbered = whole.size() == rows.size();
  const bool counts = may_be_numbered && std::ranges::any_of(whole, [&](double number) {
                        return whole.contains(number + 1);
                      });
  const auto first = [&](int i) { return number_at(rows.front(), numeric[i]); };
  if (numeric.size() > 3 && is_geocentric({first(0), first(1), first(2)})) numeric.resize(3);
  if (numeric.size() == 4 && may_be_numbered) {
    columns.name = columns.name.value_or(numeric[0]);
    numeric.erase(numeric.begin());
  } else if (numeric.size() > 3 || (numeric.size() == 3 && counts)) {
    fail(
        "it is not clear which of its {} columns of numbers are east, north and up: name them in a "
        "title row",
        numeric.size());
  }
  std::ranges::copy(numeric, columns.coordinates.begin());
  return columns;
}

// One for each column. Titles may be only for the numbers. Nothing if they cannot be matched.
std::optional<std::vector<ColumnTitle>> aligned_titles(const std::vector<ColumnTitle>& titles,
                                                       TableRows rows, bool may_be_more) {
  const std::size_t ncolumn = rows.front().cells.size();
  const Places numeric = numeric_columns(rows);
  if (titles.size() == ncolumn || (titles.size() > ncolumn && may_be_more)) return titles;
  if (titles.size() == numeric.size()) {
    std::vector<ColumnTitle> spread(ncolumn);
    for (std::size_t i = 0; i < numeric.size(); ++i) spread[numeric[i]] = titles[i];
    return spread;
  }
  // Remarks at the end of a line need none.
  if (titles.size() < ncolumn && !numeric.empty() && numeric.back() < titles.size()) return titles;
  return std::nullopt;
}

// Between the titles and the positions there may be only units.
void add_units(TableRows lines, std::vector<ColumnTitle>& titles) {
  for (const TextTable::Row& line : lines) {
    for (std::size_t i = 0; i < line.cells.size(); ++i) {
      const Words words = words_in(line.cells[line.cells.size() - 1 - i]);
      if (i >= titles.size() || !std::ranges::all_of(words, is_unit_word))
        fail("line {} holds neither units nor a position", line.line);
      std::ranges::copy(words, std::back_inserter(titles[titles.size() - 1 - i].notes));
    }
  }
}

// Returns whether any title has a unit.
bool read_units(const std::vector<ColumnTitle>& titles, TableColumns& columns) {
  const std::array<Words, 3> directions{{{"e", "east"}, {"n", "north"}, {"u", "up"}}};
  bool has_units = false;
  for (int axis = 0; axis < 3; ++axis) {
    const std::optional<std::size_t> column = columns.coordinates[axis];
    if (!column) continue;
    const bool is_angle = columns.frame == TableColumns::Frame::geodetic && axis < 2;
    const auto metres = metres_in(titles[*column], directions[is_angle ? 1 - axis : axis]);
    columns.metres[axis] = metres.value_or(1);
    has_units = has_units || metres;
  }
  return has_units;
}

void warn_of_unread_heights(const std::vector<ColumnTitle>& titles, const TableColumns& columns,
                            TableRows rows, const std::string& file) {
  for (const std::size_t i : columns.coordinates[2] ? Places() : numeric_columns(rows)) {
    if (i == columns.name || i == columns.coordinates[0] || i == columns.coordinates[1] ||
        titles[i].words.empty())
      continue;
    return warn("{}: all heights are 0: if '{}' holds them, call it up", file,
                printable(titles[i].text));
  }
}

}  // namespace

double number_at(const TextTable::Row& row, std::size_t column) {
  if (column >= row.cells.size() || row.cells[column].empty())
    fail("line {} has nothing in column {}", row.line, column + 1);
  const auto number = number_in_cell(row.cells[column]);
  if (!number)
    fail("line {}: '{}' is not a number", row.line, printable(row.cells[column].substr(0, 40)));
  return *number;
}

TableColumns columns_of(const TextTable& table, TableRows rows, const std::string& file) {
  const TableRows headings(table.rows.data(), rows.data());
  const std::size_t ncolumn = rows.front().cells.size();
  for (const bool are_comments : {false, true}) {
    const TableRows lines = are_comments ? TableRows(table.comments) : headings;
    for (std::size_t i = lines.size(); i-- > 0;) {
      const std::vector<ColumnTitle> given = titles_in(lines[i]);
      if (!named_columns(given)) continue;
      auto titles = aligned_titles(given, rows, !are_comments && !table.is_parted_by_blanks);
      // A longer comment is prose.
      if (!titles && are_comments && given.size() > ncolumn) continue;
      if (!titles)
        fail("line {} has {} titles, but line {} has {} entries", lines[i].line, given.size(),
             rows.front().line, ncolumn);
      if (!are_comments) add_units(lines.subspan(i + 1), *titles);
      TableColumns columns = named_columns(*titles).value_or(TableColumns{});
      if (!columns.name) columns.name = first_text_column(rows);
      if (!read_units(*titles, columns)) refuse_stray_units(table, headings);
      warn_of_unread_heights(*titles, columns, rows, file);
      return columns;
    }
  }
  if (!headings.empty() && titles_in(headings.back()).size() == ncolumn)
    fail("line {} names no positions: call them east, north and up, or start it with #",
         headings.back().line);
  refuse_stray_units(table, headings);
  return columns_by_content(rows);
}

}  // namespace bifrost::detail
