#include <bifrost/blocks/antennas/earth.hpp>
#include <bifrost/blocks/files/text_table.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <set>

namespace bifrost {
namespace detail {
namespace {

using Words = std::vector<std::string>;
using TableRows = std::span<const TextTable::Row>;

/// What the columns of a table hold.
struct TableColumns {
  enum class Frame : std::uint8_t { local, local_or_geocentric, geodetic };
  Frame frame = Frame::local_or_geocentric;
  /// The third may be absent.
  std::array<std::optional<std::size_t>, 3> coordinates{};
  Vector3 metres{1, 1, 1};
  std::optional<std::size_t> name{};
};

Words words_of(std::string_view title) {
  Words words(1);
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

const std::map<std::string, double> length_units{{"m", 1},       {"metres", 1},   {"meters", 1},
                                                 {"km", 1e3},    {"cm", 1e-2},    {"mm", 1e-3},
                                                 {"ft", 0.3048}, {"feet", 0.3048}};

std::optional<double> metres_in(const Words& title) {
  for (const std::string& word : title) {
    if (length_units.contains(word)) return length_units.at(word);
    if (word == "ns" || word == "lambda" || word == "wavelengths")
      fail("a column is in {}, but positions must be lengths, such as metres", word);
  }
  return std::nullopt;
}

// Blanks may have parted a title from its unit.
std::vector<Words> titles_in(const TextTable::Row& row) {
  std::vector<std::string> cells;
  for (const std::string& cell : row.cells) {
    if (!cells.empty() && !cells.back().empty() &&
        std::isalnum(static_cast<unsigned char>(cells.back().back())) != 0 &&
        (cell.starts_with('(') || cell.starts_with('['))) {
      cells.back() += cell;
    } else {
      cells.push_back(cell);
    }
  }
  std::vector<Words> titles(cells.size());
  std::ranges::transform(cells, titles.begin(), words_of);
  return titles;
}

// By the first of the names that any has. Of several, the plainest: "x" rather than "x error".
std::optional<std::size_t> column_called(const std::vector<Words>& titles, const Words& names) {
  const auto nword = [&](std::size_t i) {
    return std::ranges::count_if(titles[i], [](const std::string& word) {
      return !length_units.contains(word) && word != "deg";
    });
  };
  std::optional<std::size_t> best;
  for (const std::string& name : names) {
    for (std::size_t i = 0; i < titles.size(); ++i) {
      if (std::ranges::count(titles[i], name) > 0 && (!best || nword(i) < nword(*best))) best = i;
    }
    if (best) break;
  }
  return best;
}

std::optional<TableColumns> columns_by_title(std::vector<Words> titles) {
  using Frame = TableColumns::Frame;
  const Words heights{"up", "u", "z", "height", "h", "altitude", "alt", "elevation", "elev"};
  const std::array<std::tuple<Frame, Words, Words, Words>, 3> kinds{
      {{Frame::local, {"east", "easting", "e"}, {"north", "northing", "n"}, heights},
       {Frame::local_or_geocentric,
        {"x"},
        {"y"},
        {"z", "up", "height", "h", "altitude", "alt", "elevation", "elev"}},
       {Frame::geodetic, {"latitude", "lat"}, {"longitude", "lon", "long"}, heights}}};
  for (const auto& [frame, first, second, third] : kinds) {
    TableColumns columns{frame,
                         {column_called(titles, first), column_called(titles, second),
                          column_called(titles, third)}};
    if (!columns.coordinates[0] || !columns.coordinates[1] ||
        columns.coordinates[0] == columns.coordinates[1])
      continue;
    for (int axis = 0; axis < 3; ++axis) {
      if (const auto column = columns.coordinates[axis])
        columns.metres[axis] = metres_in(std::exchange(titles[*column], {})).value_or(1);
    }
    columns.name = column_called(titles, {"name", "antenna", "ant", "station", "stand", "id",
                                          "number", "no", "index", "pad", "tile"});
    return columns;
  }
  return std::nullopt;
}

bool is_geocentric(const Vector3& place) {
  return std::abs(std::sqrt(dot(place, place)) - 6.37e6) < 3e4;
}

double number_at(const TextTable::Row& row, std::size_t column) {
  if (column >= row.cells.size() || row.cells[column].empty())
    fail("line {} has nothing in column {}", row.line, column + 1);
  const auto number = number_in_cell(row.cells[column]);
  if (!number)
    fail("line {}: '{}' is not a number", row.line, printable(row.cells[column].substr(0, 40)));
  return *number;
}

TableColumns columns_by_content(TableRows rows) {
  TableColumns columns;
  std::vector<std::size_t> numeric;
  for (std::size_t i = 0; i < rows.front().cells.size(); ++i) {
    const auto count = std::ranges::count_if(rows, [&](const auto& row) {
      return i < row.cells.size() && number_in_cell(row.cells[i]);
    });
    if (2 * count >= std::ssize(rows)) {
      numeric.push_back(i);
    } else if (!columns.name && !rows.front().cells[i].empty()) {
      columns.name = i;
    }
  }
  if (numeric.size() < 2) fail("its lines do not have their numbers in the same columns");
  for (const TextTable::Row& row : rows) {
    for (std::size_t i = numeric.back() + 1; i < row.cells.size(); ++i) {
      if (i != columns.name && number_in_cell(row.cells[i]))
        fail("line {} has more numbers than line {}", row.line, rows.front().line);
    }
  }
  std::set<double> leading;
  bool counts = rows.size() > 2;
  for (const TextTable::Row& row : rows) {
    const double number = number_at(row, numeric[0]);
    counts = counts && row.cells[numeric[0]].find_first_not_of("0123456789") == std::string::npos &&
             number == number_at(rows.front(), numeric[0]) + static_cast<double>(leading.size());
    if (row.cells[numeric[0]].find_first_not_of("0123456789") == std::string::npos)
      leading.insert(number);
  }
  const auto first = [&](int i) { return number_at(rows.front(), numeric[i]); };
  if (numeric.size() > 3 && is_geocentric({first(0), first(1), first(2)})) numeric.resize(3);
  if (numeric.size() == 4 && leading.size() == rows.size()) {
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

// A title must have numbers below the coordinates that it names, or it is only prose.
TableColumns columns_of(const TextTable& table, TableRows rows) {
  const TableRows headings(table.rows.data(), rows.data());
  for (const TableRows candidates : {headings, TableRows(table.comments)}) {
    for (auto row = candidates.rbegin(); row != candidates.rend(); ++row) {
      std::vector<Words> titles = titles_in(*row);
      const bool is_comment = candidates.data() != headings.data();
      if (is_comment && titles.size() != rows.front().cells.size()) continue;
      if (row != candidates.rbegin() && std::prev(row)->cells.size() <= titles.size()) {
        // A row of units may follow.
        const Words& units = std::prev(row)->cells;
        for (std::size_t i = 0; i < units.size(); ++i) {
          const Words unit = words_of(units[units.size() - 1 - i]);
          if (unit.size() == 1 && metres_in(unit)) titles[titles.size() - 1 - i].push_back(unit[0]);
        }
      }
      const auto columns = columns_by_title(titles);
      if (!columns) continue;
      if (titles.size() < rows.front().cells.size() && number_in_cell(rows.front().cells.back()))
        fail("line {} has {} titles, but line {} has {} entries", row->line, titles.size(),
             rows.front().line, rows.front().cells.size());
      return *columns;
    }
  }
  return columns_by_content(rows);
}

void check_names(const std::vector<std::string>& names, TableRows rows, const std::string& file) {
  std::set<std::string> seen;
  bool is_in_order = true;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const std::string name = lower_case(names[i]);
        name == "total" || name == "sum" || name == "mean" || name == "average")
      fail("line {}: '{}' is no antenna: remove it, or start it with #", rows[i].line, names[i]);
    if (!seen.insert(names[i]).second)
      fail("line {}: '{}' is there twice", rows[i].line, printable(names[i]));
    if (i > 0 && parse_integer(names[i]) && parse_integer(names[i]) < parse_integer(names[i - 1]))
      is_in_order = false;
  }
  if (!is_in_order)
    warn(
        "{}: its antennas are not listed by number, and the stream's stations are taken to be in "
        "the order of its lines",
        file);
}

Antennas antennas_in(const TextTable& table, const std::string& file) {
  const auto first = std::ranges::find_if(table.rows, [](const TextTable::Row& row) {
    return std::ranges::count_if(row.cells, [](const std::string& cell) {
             return number_in_cell(cell).has_value();
           }) >= 2;
  });
  const TableRows rows(first, table.rows.end());
  if (rows.empty()) fail("it has no line with a position: east, north and up, in metres");
  const TableColumns columns = columns_of(table, rows);
  using Frame = TableColumns::Frame;
  Antennas antennas;
  for (const TextTable::Row& row : rows) {
    Vector3& place = antennas.positions.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      if (const auto column = columns.coordinates[axis])
        place[axis] = number_at(row, *column) * columns.metres[axis];
    }
    if (columns.frame != Frame::geodetic) continue;
    const Site site{place[0], place[1], place[2]};
    concerning(fmt::format("line {}", row.line), [&] { check_angles(site); });
    place = geocentric(site);
  }
  if (columns.frame != Frame::local && std::ranges::all_of(antennas.positions, is_geocentric))
    antennas = antennas_at(antennas.positions, std::nullopt);
  const auto has_name = [&](const TextTable::Row& row) {
    return columns.name && *columns.name < row.cells.size() && !row.cells[*columns.name].empty();
  };
  if (!std::ranges::all_of(rows, has_name)) return antennas;
  for (const TextTable::Row& row : rows)
    antennas.names.push_back(row.cells[columns.name.value_or(0)]);
  check_names(antennas.names, rows, file);
  return antennas;
}

}  // namespace
}  // namespace detail

Antennas read_antennas(const std::filesystem::path& file) {
  const detail::TextTable table = detail::read_table(file);
  return detail::concerning(file.string(),
                            [&] { return detail::antennas_in(table, file.string()); });
}

}  // namespace bifrost
