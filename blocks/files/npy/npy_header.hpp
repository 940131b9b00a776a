#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/array/dtype.hpp>

namespace bifrost::detail::npy {

struct ArrayHeader {
  DType dtype;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
  Index nbyte = 0;
};

bool matches(std::string_view first_bytes);
ArrayHeader parse_header(const InputFile& file);

/// The Python dictionary within a header, which SPEAD uses too.
ArrayHeader parse_dictionary(std::string_view text);
std::string format_dictionary(DType dtype, const Shape& shape);

/// Its length does not depend on the shape, so it can be rewritten when that is known.
std::string format_header(DType dtype, const Shape& shape);

}  // namespace bifrost::detail::npy
