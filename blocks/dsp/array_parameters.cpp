#include <bifrost/blocks/dsp/array_parameters.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/blocks/files/text_table.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/copy/copy.hpp>
#include <cstring>

namespace bifrost {
namespace detail {
namespace {

using Entries = std::vector<std::complex<double>>;

Array array_of_entries(const Entries& entries, const Shape& shape) {
  if (entries.empty()) fail("it has no numbers");
  if (std::ranges::any_of(entries, [](auto entry) { return entry.imag() != 0; }))
    return Array(ArrayView(entries.data(), "cf64", shape));
  const Array array("f64", shape);
  std::ranges::transform(entries, array.values<double>().begin(),
                         [](auto entry) { return entry.real(); });
  return array;
}

void flatten(const Value& value, const Shape& shape, int axis, Entries& entries) {
  if (value.is_list() ? axis == shape.rank() || std::ssize(value.as_list()) != shape[axis]
                      : axis < shape.rank())
    fail("its lists differ in length: the first ones make it {}", shape.to_string());
  if (value.is_list()) {
    for (const Value& item : value.as_list()) flatten(item, shape, axis + 1, entries);
    return;
  }
  const auto number = value.is_text() ? complex_in_cell(value.as_text()) : value.as_number();
  if (!number) fail("'{}' is not a number", printable(value.as_text()));
  entries.push_back(*number);
}

Array array_of_lists(const Value& value) {
  Shape shape;
  for (const Value* first = &value; first->is_list(); first = first->as_list().data()) {
    if (first->as_list().empty()) fail("it has no numbers");
    shape.push_back(std::ssize(first->as_list()));
  }
  Entries entries;
  flatten(value, shape, 0, entries);
  return array_of_entries(entries, shape);
}

// As Python hands one over.
Array array_of_bytes(const Value::Map& parts) {
  if (!parts.contains("bytes"))
    fail("expected numbers or the name of a file, but found values by name");
  Shape shape;
  for (const Value& length : find(parts, "shape").as_list()) shape.push_back(length.as_integer());
  const DType dtype(find(parts, "dtype").as_text());
  const std::string& bytes = find(parts, "bytes").as_text();
  if (nbyte_of(dtype, shape) != std::ssize(bytes))
    fail("{} bytes are not {} {}", bytes.size(), dtype.name(), shape.to_string());
  const Array array(dtype, shape);
  if (!bytes.empty()) std::memcpy(array.data(), bytes.data(), bytes.size());
  return array;
}

Array array_in_npy(const InputFile& file) {
  const npy::ArrayHeader header = npy::parse_header(file);
  if (header.nbyte + nbyte_of(header.dtype, header.shape) > file.size())
    fail("the file is cut short");
  constexpr Index most_numbers = 1 << 27;
  if (header.shape.product() > most_numbers)
    fail("an array parameter may have {} numbers", most_numbers);
  Shape order = natural_order(header.shape.rank());
  if (header.fortran_order) std::ranges::reverse(order);
  const Array array(header.dtype, header.shape);
  if (array.size() == 0) fail("it has no numbers");
  StoredArray{header.dtype, header.nbyte, dense_strides(header.shape, order), false,
              header.big_endian}
      .read(file, Shape::filled(order.rank(), 0), array);
  return array;
}

// What only failed to be a number is no title.
bool is_title_row(const TextTable::Row& row) {
  return std::ranges::none_of(row.cells, [](const std::string& cell) {
    const std::string word = lower_case(cell);
    return word.find_first_of("0123456789+-.#(") == 0 || complex_in_cell(cell) || word == "nan" ||
           word == "inf" || word == "na" || word == "n/a";
  });
}

bool has_word(const std::string& title, std::initializer_list<std::string_view> words) {
  const std::vector<std::string> own = words_in(title);
  return std::ranges::find_first_of(own, words) != own.end();
}

// Titles may say that the first column only counts the rows, and that others are imaginary parts.
// One row or one column is a list.
Array array_in_table(const TextTable& table) {
  const auto first = std::ranges::find_if_not(table.rows, is_title_row);
  if (first == table.rows.end()) fail("it has no numbers");
  const std::size_t ncolumn = first->cells.size();
  std::vector<std::string> titles;
  if (!table.comments.empty()) titles = table.comments.back().cells;
  if (first != table.rows.begin()) titles = std::prev(first)->cells;
  if (titles.size() != ncolumn) titles.assign(ncolumn, "?");
  const bool is_numbered =
      ncolumn > 1 &&
      (titles[0].empty() || (words_in(titles[0]).size() == 1 &&
                             has_word(titles[0], {"station", "stand", "antenna", "ant", "input",
                                                  "beam", "tap", "index", "id", "name"}) &&
                             titles[0].find_first_of("0123456789") == std::string::npos));

  Entries entries;
  std::optional<double> last_number;
  for (const auto& [line, cells] : std::span(first, table.rows.end())) {
    if (cells.size() != ncolumn)
      fail("line {} has {} entries, but the lines before it have {}", line, cells.size(), ncolumn);
    if (const auto number = number_in_cell(cells[0]);
        is_numbered && number && std::exchange(last_number, number) >= number)
      fail("line {} is out of order: the lines are taken as they come", line);
    for (std::size_t i = is_numbered ? 1 : 0; i < ncolumn; ++i) {
      const auto number = complex_in_cell(cells[i]);
      if (!number) fail("entry {} of line {} is not a number", i + 1, line);
      if (i > 0 && has_word(titles[i], {"im", "imag", "imaginary"}) &&
          has_word(titles[i - 1], {"re", "real"})) {
        entries.back() += *number * std::complex(0.0, 1.0);
      } else {
        entries.push_back(*number);
      }
    }
  }
  const Index nrow = table.rows.end() - first;
  const Index size = std::ssize(entries);
  return array_of_entries(entries,
                          nrow == 1 || nrow == size ? Shape{size} : Shape{nrow, size / nrow});
}

Array array_in_file(const std::string& name) {
  const InputFile file(name);
  if (npy::matches(file.read_text(0, 16)))
    return concerning(name, [&] { return array_in_npy(file); });
  const TextTable table = read_table(name);
  return concerning(name, [&] { return array_in_table(table); });
}

Value nested(const Array& array, int axis, const double*& next) {
  if (axis == array.rank()) {
    const double real = *next++;
    const double imaginary = array.dtype().is_complex() ? *next++ : 0;
    return imaginary == 0 ? Value(real) : Value(fmt::format("{}{:+}j", real, imaginary));
  }
  Value::List list;
  for (Index i = 0; i < array.shape()[axis]; ++i) list.push_back(nested(array, axis + 1, next));
  return list;
}

}  // namespace

Array finite_numbers(const ArrayView& array) {
  if (array.size() == 0) fail("it has no numbers");
  const Array numbers(DType("f64").with_complex(array.dtype().is_complex()), array.shape());
  convert(copy(array, Space::system), numbers);
  for (const double number : numbers.values<double>()) {
    if (!std::isfinite(number)) fail("it holds {}, but its numbers must be finite", number);
  }
  return numbers;
}

void read_numbers(const Value& value, std::size_t nrequired, const std::vector<double*>& fields,
                  const std::string& form) {
  if (!value.is_list() || value.as_list().size() < nrequired ||
      value.as_list().size() > fields.size())
    fail("expected {}, but found {}", form, value.to_json());
  for (std::size_t i = 0; i < value.as_list().size(); ++i)
    *fields[i] = value.as_list()[i].as_number();
}

}  // namespace detail

Array ParameterType<Array>::read(const Value& value) {
  if (value.is_null()) return {};
  const bool is_name = value.is_text() && !detail::complex_in_cell(value.as_text());
  return detail::finite_numbers(is_name          ? detail::array_in_file(value.as_text())
                                : value.is_map() ? detail::array_of_bytes(value.as_map())
                                                 : detail::array_of_lists(value));
}

Value ParameterType<Array>::show(const Array& array) {
  constexpr Index most_shown = 64;
  if (!detail::is_given(array)) return {};
  if (array.size() > most_shown)
    return fmt::format("{} {}", array.dtype().name(), array.shape().to_string());
  const Array numbers = detail::finite_numbers(array);
  const double* next = numbers.values<double>().data();
  return detail::nested(numbers, 0, next);
}

}  // namespace bifrost
