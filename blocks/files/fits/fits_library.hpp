// What CFITSIO does for us: all that concerns headers. Rows are plain big-endian records, which we
// read and write ourselves, from several threads and without a copy.
#pragma once

#include <bifrost/blocks/files/text_keys.hpp>
#include <bifrost/core/host/module.hpp>
#include <string>
#include <vector>

namespace bifrost::detail::fits {

inline constexpr Index block_nbyte = 2880;
inline constexpr Index card_nbyte = 80;

struct Column {
  std::string name;
  /// The letter of its TFORM.
  char type = 0;
  Index repeat = 0;
  /// Within a row, in bytes.
  Index offset = 0;
  double scale = 1;
  double zero = 0;
};

struct Table {
  TextKeys primary;
  TextKeys keys;
  std::vector<Column> columns;
  /// 0 if the file has no such table.
  Index data_offset = 0;
  Index row_nbyte = 0;
  Index nrow = 0;
};

using Cards = std::vector<std::pair<std::string, Value>>;

struct NewColumn {
  std::string name;
  std::string form;
  std::string unit{};
};

struct Library {
  Table (*describe)(const std::string& file, std::string table_name);
  /// The bytes of a file up to the first row of its one table, which claims no rows.
  std::string (*format)(const Cards& primary, const std::string& table_name,
                        std::vector<NewColumn> columns, const Cards& keys);
  /// The bytes of a file up to the pixels of its one image, which are floats. The last axis of
  /// `shape` is the first of FITS.
  std::string (*format_image)(const Shape& shape, const Cards& keys);
};

inline const Library& library() {
  static const auto* table =
      static_cast<const Library*>(load_module({"fits", "CFITSIO", "libcfitsio-dev"}));
  return *table;
}

}  // namespace bifrost::detail::fits
