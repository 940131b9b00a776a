#include <bifrost/blocks/files/sigproc/sigproc_header.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <span>
#include <utility>

namespace bifrost::detail::sigproc {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view start_mark = "HEADER_START";
constexpr std::string_view end_mark = "HEADER_END";
constexpr Index longest_text = 4096;
// Other readers keep text in buffers of 80 bytes.
constexpr std::size_t longest_portable_text = 79;
constexpr Index longest_header = 32 << 20;

enum class Type : std::uint8_t { mark, text, byte, integer, real };

constexpr std::array<std::pair<std::string_view, Type>, 34> known_keys{{
    {"rawdatafile", Type::text},
    {"source_name", Type::text},
    {"machine_id", Type::integer},
    {"telescope_id", Type::integer},
    {"src_raj", Type::real},
    {"src_dej", Type::real},
    {"az_start", Type::real},
    {"za_start", Type::real},
    {"data_type", Type::integer},
    {"barycentric", Type::integer},
    {"pulsarcentric", Type::integer},
    {"refdm", Type::real},
    {"period", Type::real},
    {"fch1", Type::real},
    {"foff", Type::real},
    {"nchans", Type::integer},
    {"nbeams", Type::integer},
    {"ibeam", Type::integer},
    {"nbits", Type::integer},
    {"signed", Type::byte},
    {"nbins", Type::integer},
    {"npuls", Type::integer},
    {"nsamples", Type::integer},
    {"tstart", Type::real},
    {"tsamp", Type::real},
    {"nifs", Type::integer},
    {"FREQUENCY_START", Type::mark},
    {"fchannel", Type::real},
    {"FREQUENCY_END", Type::mark},
    {"gal_l", Type::real},
    {"gal_b", Type::real},
    {"header_tobs", Type::real},
    {"raw_fch1", Type::real},
    {"raw_foff", Type::real},
}};

using Entry = std::pair<Index, std::string_view>;
constexpr std::array<Entry, 19> telescopes{{
    {0, "Fake"},    {1, "Arecibo"},  {2, "Ooty"},   {3, "Nancay"},     {4, "Parkes"},
    {5, "Jodrell"}, {6, "GBT"},      {7, "GMRT"},   {8, "Effelsberg"}, {9, "Effelsberg LOFAR"},
    {10, "UTR-2"},  {11, "LOFAR"},   {12, "MWA"},   {20, "CHIME"},     {52, "LWA-OV"},
    {53, "LWA-SV"}, {64, "MeerKAT"}, {65, "KAT-7"}, {82, "eMerlin"},
}};
constexpr std::array<Entry, 15> machines{{
    {0, "FAKE"},
    {1, "PSPM"},
    {2, "WAPP"},
    {3, "AOFTM"},
    {4, "BPP"},
    {5, "OOTY"},
    {6, "SCAMP"},
    {7, "GMRTFB"},
    {8, "PULSAR2000"},
    {9, "UNKNOWN"},
    {11, "BG/P"},
    {12, "PDEV"},
    {20, "GUPPI"},
    {52, "LWA-DP"},
    {53, "LWA-ADP"},
}};

std::span<const Entry> entries(Catalogue catalogue) {
  if (catalogue == Catalogue::telescopes) return telescopes;
  return machines;
}

class Cursor {
 public:
  explicit Cursor(const InputFile& file) : file_(file) {}

  Index position() const { return position_; }

  template <class Number>
  Number number() {
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string text() {
    const auto length = number<std::int32_t>();
    if (length < 0 || length > longest_text) {
      fail("the header is damaged at byte {}: a text cannot be {} bytes long", position_ - 4,
           length);
    }
    return std::string(take(length));
  }

 private:
  std::string_view take(Index nbyte) {
    if (position_ + nbyte > file_.size()) fail("the file ends inside its header");
    if (position_ > longest_header)
      fail("the header has no end in its first {}", format_bytes(longest_header));
    if (position_ + nbyte > std::ssize(bytes_))
      bytes_ += file_.read_text(std::ssize(bytes_), 2 * longest_text);
    return std::string_view(bytes_).substr(std::exchange(position_, position_ + nbyte), nbyte);
  }

  const InputFile& file_;
  std::string bytes_;
  Index position_ = 0;
};

template <class Number>
void append_number(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_text(std::string& bytes, std::string_view text) {
  append_number(bytes, static_cast<std::int32_t>(text.size()));
  bytes += text;
}

}  // namespace

bool matches(std::string_view first_bytes) {
  return first_bytes.size() >= 4 && first_bytes.substr(4).starts_with(start_mark);
}

ParsedHeader parse_header(const InputFile& file) {
  if (file.read_text(0, 4) == "\0\0\0\x0c"sv) fail("it is big-endian SIGPROC, which is not read");
  Cursor cursor(file);
  cursor.text();
  ParsedHeader header;
  Value::List table;
  for (std::string key = cursor.text(); key != end_mark; key = cursor.text()) {
    const auto* known =
        std::ranges::find(known_keys, key, [](const auto& entry) { return entry.first; });
    if (known == known_keys.end()) {
      fail("the header has the unknown key '{}', after which it cannot be followed",
           key.substr(0, 40));
    }
    Value value;
    switch (known->second) {
      case Type::mark: continue;
      case Type::text: value = trim(cursor.text()); break;
      case Type::byte: value = cursor.number<std::int8_t>(); break;
      case Type::integer: value = cursor.number<std::int32_t>(); break;
      case Type::real: value = cursor.number<double>(); break;
    }
    (key == "fchannel" ? table.emplace_back() : header.fields[key]) = value;
  }
  if (!table.empty()) header.fields["fchannel"] = table;
  header.nbyte = cursor.position();
  return header;
}

std::string format_header(const Value::Map& fields) {
  std::string bytes;
  append_text(bytes, start_mark);
  for (const auto& [key, type] : known_keys) {
    const Value& value = find(fields, key);
    if (value.is_null()) continue;
    append_text(bytes, key);
    concerning(fmt::format("header key '{}'", key), [&, type = type] {
      if (type == Type::text)
        return append_text(bytes, value.as_text().substr(0, longest_portable_text));
      if (type == Type::real) return append_number(bytes, value.as_number());
      if (!std::in_range<std::int32_t>(value.as_integer()))
        fail("{} needs more than 32 bits", value.as_integer());
      type == Type::byte ? append_number(bytes, static_cast<std::int8_t>(value.as_integer()))
                         : append_number(bytes, static_cast<std::int32_t>(value.as_integer()));
    });
  }
  append_text(bytes, end_mark);
  return bytes;
}

std::string_view name_of(Catalogue catalogue, Index number) {
  const auto all = entries(catalogue);
  const auto found = std::ranges::find(all, number, &Entry::first);
  return found == all.end() ? "unknown" : found->second;
}

std::optional<Index> number_of(Catalogue catalogue, std::string_view name) {
  for (const auto& [number, known] : entries(catalogue)) {
    if (lower_case(known) == lower_case(name)) return number;
  }
  return std::nullopt;
}

}  // namespace bifrost::detail::sigproc
