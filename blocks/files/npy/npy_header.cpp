#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr Index longest_header = 1 << 16;
constexpr std::size_t written_nbyte = 256;

// What follows a key in a Python dictionary.
std::string_view value_of(std::string_view text, std::string_view key) {
  const auto place = text.find(key);
  const auto colon = text.find(':', place);
  if (colon == std::string_view::npos) fail("the header has no {}", key);
  return trim(text.substr(colon + 1));
}

void parse_type(std::string_view text, ArrayHeader& header) {
  if (text.starts_with('['))
    fail("it holds records with named fields, but only plain numbers are read");
  const std::string_view code = text.empty() ? text : text.substr(1, text.find(text[0], 1) - 1);
  const Index nbyte = code.size() > 2 ? parse_integer(code.substr(2)).value_or(0) : 0;
  const char kind = nbyte >= 1 && nbyte <= 16 ? code[1] : '?';
  const Index nbit = 8 * nbyte / (kind == 'c' ? 2 : 1);
  if (std::string_view("biufc").find(kind) == std::string_view::npos || nbit > 64) {
    fail("it holds the type '{}', but only numbers of up to 64 bits are read", code.substr(0, 40));
  }
  header.dtype = fmt::format("{}{}",
                             kind == 'c'   ? "cf"
                             : kind == 'b' ? "u"
                                           : std::string(1, kind),
                             nbit);
  header.big_endian = code[0] == '>' && nbit > 8;
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos)
    fail("the header's shape is no tuple");
  Shape shape;
  for (text = text.substr(1, text.find(')') - 1); !trim(text).empty();) {
    const std::size_t comma = std::min(text.find(','), text.size());
    std::string_view digits = trim(text.substr(0, comma));
    if (digits.ends_with('L')) digits.remove_suffix(1);
    const auto length = parse_integer(digits);
    if (!length || *length < 0)
      fail("the header's shape has the length '{}'", digits.substr(0, 40));
    shape.push_back(*length);
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return shape;
}

}  // namespace

bool matches(std::string_view first_bytes) { return first_bytes.starts_with(magic); }

ArrayHeader parse_header(const InputFile& file) {
  const std::string start = file.read_text(0, 12);
  if (start.size() < 12) fail("the file ends inside its header");
  const auto byte = [&](std::size_t i) { return Index{static_cast<unsigned char>(start[i])}; };
  if (byte(6) < 1 || byte(6) > 3)
    fail("it is version {} of the format, but only 1 to 3 are read", byte(6));
  const Index offset = byte(6) == 1 ? 10 : 12;
  const Index length =
      byte(8) | byte(9) << 8 | (byte(6) == 1 ? 0 : byte(10) << 16 | byte(11) << 24);
  if (length > longest_header)
    fail("its header claims {} bytes, but may have {}", length, longest_header);
  const std::string text = file.read_text(offset, length);
  if (std::ssize(text) < length) fail("the file ends inside its header");

  ArrayHeader header = parse_dictionary(text);
  header.nbyte = offset + length;
  return header;
}

ArrayHeader parse_dictionary(std::string_view text) {
  ArrayHeader header;
  parse_type(value_of(text, "descr"), header);
  header.shape = parse_shape(value_of(text, "shape"));
  header.fortran_order = value_of(text, "fortran_order").starts_with("True");
  return header;
}

std::string format_dictionary(DType dtype, const Shape& shape) {
  const char kind = dtype.is_complex() ? 'c' : dtype.name()[0];
  std::string lengths;
  for (const Index length : shape) lengths += fmt::format("{},", length);
  return fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                     dtype.element_nbit() == 8 ? '|' : '<', kind, dtype.element_nbit() / 8,
                     lengths);
}

std::string format_header(DType dtype, const Shape& shape) {
  constexpr std::size_t length = written_nbyte - 10;
  return std::string(magic) + std::string{1, 0, static_cast<char>(length), 0} +
         fmt::format("{:<{}}\n", format_dictionary(dtype, shape), length - 1);
}

}  // namespace bifrost::detail::npy
