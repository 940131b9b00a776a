#include <fitsio.h>

#include <algorithm>
#include <array>
#include <bifrost/blocks/files/fits/fits_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <mutex>

namespace bifrost::detail::fits {
namespace {

// CFITSIO has one stack of messages, and may have been built without locks.
std::mutex library_mutex;

struct Close {
  void operator()(fitsfile* file) const {
    int status = 0;
    fits_close_file(file, &status);
  }
};
using File = std::unique_ptr<fitsfile, Close>;

void check(int status) {
  if (status == 0) return;
  std::array<char, FLEN_ERRMSG> summary{};
  std::array<char, FLEN_ERRMSG> detail{};
  fits_get_errstatus(status, summary.data());
  fits_read_errmsg(detail.data());
  fits_clear_errmsg();
  if (status == READ_ERROR || status == END_OF_FILE) fail("the file ends inside a header");
  fail("its FITS headers are not usable: {} ({})", summary.data(), trim(detail.data()));
}

std::string unquoted(std::string_view value) {
  if (value.size() < 2 || value.front() != '\'') return std::string(value);
  std::string text;
  for (std::size_t i = 1; i + 1 < value.size(); i += value[i] == '\'' ? 2 : 1) text += value[i];
  return std::string(trim(text));
}

TextKeys read_keys(fitsfile* file) {
  int status = 0;
  int count = 0;
  check(fits_get_hdrspace(file, &count, nullptr, &status));
  TextKeys keys;
  for (int i = 1; i <= count; ++i) {
    std::array<std::array<char, 2 * card_nbyte>, 3> parts{};
    status = 0;
    fits_read_keyn(file, i, parts[0].data(), parts[1].data(), parts[2].data(), &status);
    // Templates mark what was never filled in with a star.
    if (const std::string value = unquoted(parts[1].data()); status == 0 && value != "*")
      keys.add(parts[0].data(), value);
  }
  fits_clear_errmsg();
  return keys;
}

Column read_column(fitsfile* file, int index) {
  std::array<char, FLEN_VALUE> name{};
  std::array<char, FLEN_VALUE> type{};
  LONGLONG repeat = 0;
  Column column;
  int status = 0;
  check(fits_get_bcolparmsll(file, index + 1, name.data(), nullptr, type.data(), &repeat,
                             &column.scale, &column.zero, nullptr, nullptr, &status));
  column.name = name.data();
  column.type = type[0];
  column.repeat = repeat;
  column.offset = file->Fptr->tableptr[index].tbcol;
  return column;
}

// CFITSIO allocates whatever a table claims to have columns for, and copies a column's facts into
// buffers that only quoted ones are sure to fit.
void check_next_table(fitsfile* file, const std::string& name) {
  constexpr Index most_columns = 999;
  constexpr std::size_t longest_text = 68;
  int status = 0;
  LONGLONG next = 0;
  check(fits_get_hduaddrll(file, nullptr, nullptr, &next, &status));
  std::ifstream stream(name, std::ios::binary);
  stream.seekg(next);
  std::string card(card_nbyte, ' ');
  if (!stream.read(card.data(), card_nbyte) || !card.starts_with("XTENSION")) return;
  while (stream.read(card.data(), card_nbyte) && !card.starts_with("END ")) {
    const std::size_t equals = card.find('=');
    if (card[0] != 'T' || equals == std::string::npos) continue;
    const std::string_view value = trim(std::string_view(card).substr(equals + 1));
    const std::string_view word = value.substr(0, value.find_first_of(" /"));
    if (card.starts_with("TFIELDS") && parse_number(word) > most_columns)
      fail("a table claims more than {} columns", most_columns);
    const bool is_closed = value.starts_with('\'') && value.find('\'', 1) != std::string_view::npos;
    if (!is_closed &&
        (value.starts_with('\'') || value.starts_with('(') ? value : word).size() > longest_text)
      fail("its card {} is damaged", printable(trim(std::string_view(card).substr(0, equals))));
  }
}

Table describe(const std::string& name, std::string table_name) {
  const std::lock_guard lock(library_mutex);
  int status = 0;
  fitsfile* opened = nullptr;
  check(fits_open_diskfile(&opened, name.c_str(), READONLY, &status));
  const File file(opened);
  Table table;
  table.primary = read_keys(opened);
  // To move by name would take any damage for the end of the file.
  for (int type = 0;
       type != BINARY_TBL || lower_case(table.keys.text("EXTNAME")) != lower_case(table_name);) {
    check_next_table(opened, name);
    if (fits_movrel_hdu(opened, 1, &type, &status) == END_OF_FILE) return table;
    check(status);
    table.keys = read_keys(opened);
  }
  LONGLONG data_offset = 0;
  int ncolumn = 0;
  fits_get_hduaddrll(opened, nullptr, &data_offset, nullptr, &status);
  check(fits_get_num_cols(opened, &ncolumn, &status));
  for (int i = 0; i < ncolumn; ++i) table.columns.push_back(read_column(opened, i));
  table.data_offset = data_offset;
  table.row_nbyte = table.keys.required_integer("NAXIS1", 1);
  table.nrow = table.keys.required_integer("NAXIS2", 0);
  return table;
}

void write_cards(fitsfile* file, const Cards& cards, int& status) {
  constexpr int all_digits = -17;
  constexpr std::size_t longest_text = 68;
  for (const auto& [key, value] : cards) {
    if (value.is_integer()) {
      fits_write_key_lng(file, key.c_str(), value.as_integer(), nullptr, &status);
    } else if (value.is_number()) {
      const bool is_short =
          parse_number(fmt::format("{:.15g}", value.as_number())) == value.as_number();
      fits_write_key_dbl(file, key.c_str(), value.as_number(), is_short ? -15 : all_digits, nullptr,
                         &status);
    } else {
      std::string text = value.as_text().substr(0, longest_text);
      std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
      fits_write_key_str(file, key.c_str(), text.c_str(), nullptr, &status);
    }
  }
}

// The headers that `make` writes into a new file.
template <class Make>
std::string headers_by(Index data_nbyte, const Make& make) {
  const std::lock_guard lock(library_mutex);
  std::string bytes(16 * block_nbyte + data_nbyte, '\0');
  void* memory = bytes.data();
  std::size_t size = bytes.size();
  int status = 0;
  fitsfile* created = nullptr;
  check(fits_create_memfile(&created, &memory, &size, 0, nullptr, &status));
  File file(created);
  make(created, status);
  fits_set_hdustruc(created, &status);
  LONGLONG data_offset = 0;
  fits_get_hduaddrll(created, nullptr, &data_offset, nullptr, &status);
  check(fits_close_file(file.release(), &status));
  return bytes.substr(0, data_offset);
}

std::string format(const Cards& primary, const std::string& table_name,
                   std::vector<NewColumn> columns, const Cards& keys) {
  std::array<std::vector<char*>, 3> texts;
  for (NewColumn& column : columns) {
    texts[0].push_back(column.name.data());
    texts[1].push_back(column.form.data());
    texts[2].push_back(column.unit.data());
  }
  return headers_by(0, [&](fitsfile* file, int& status) {
    fits_create_img(file, BYTE_IMG, 0, nullptr, &status);
    write_cards(file, primary, status);
    fits_create_tbl(file, BINARY_TBL, 0, static_cast<int>(columns.size()), texts[0].data(),
                    texts[1].data(), texts[2].data(), table_name.c_str(), &status);
    write_cards(file, keys, status);
  });
}

std::string format_image(const Shape& shape, const Cards& keys) {
  std::vector<LONGLONG> lengths(shape.begin(), shape.end());
  std::ranges::reverse(lengths);
  return headers_by(4 * shape.product(), [&](fitsfile* file, int& status) {
    fits_create_imgll(file, FLOAT_IMG, shape.rank(), lengths.data(), &status);
    write_cards(file, keys, status);
  });
}

}  // namespace
}  // namespace bifrost::detail::fits

const void* bifrost_module_table() {
  namespace fits = bifrost::detail::fits;
  static const fits::Library library{fits::describe, fits::format, fits::format_image};
  return &library;
}
