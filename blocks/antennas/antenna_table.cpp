#include <bifrost/blocks/antennas/earth.hpp>
#include <bifrost/blocks/antennas/table_columns.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <set>

namespace bifrost {
namespace detail {
namespace {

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
  const TableColumns columns = columns_of(table, rows, file);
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
