#include <fmt/format.h>

#include <bifrost/blocks/das/witsml.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <numeric>

namespace bifrost::das {
namespace {

using detail::fail;

std::string escaped(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const bool is_blank = letter == '\t' || letter == '\n' || letter == '\r';
    const bool is_no_character = text.substr(i, 3) == "\uFFFE" || text.substr(i, 3) == "\uFFFF";
    if (is_no_character || (!is_blank && static_cast<unsigned char>(letter) < ' '))
      fail("'{}' has a control character, which XML cannot hold", detail::printable(text));
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default:
        result +=
            is_blank ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
  }
  return result;
}

/// Writes elements, whose texts and attributes are already escaped.
class Xml {
 public:
  /// `tag` may have attributes after its name.
  void open(const std::string& tag) {
    add_line("<" + tag + ">");
    open_.push_back(name_in(tag));
  }
  void close(std::size_t count = 1) {
    for (; count > 0; --count) {
      const std::string name = std::move(open_.back());
      open_.pop_back();
      add_line("</" + name + ">");
    }
  }
  void leaf(const std::string& tag, std::string_view text) {
    add_line(text.empty() ? "<" + tag + "/>" : fmt::format("<{}>{}</{}>", tag, text, name_in(tag)));
  }
  std::string finished() {
    close(open_.size());
    return std::move(text_);
  }

 private:
  static std::string name_in(const std::string& tag) { return tag.substr(0, tag.find(' ')); }
  void add_line(const std::string& line) {
    text_.append(3 * open_.size(), ' ').append(line).push_back('\n');
  }

  std::string text_ = "<?xml version=\"1.0\" ?>\n";
  std::vector<std::string> open_;
};

std::string with(std::string_view name, std::string_view attribute, std::string_view value) {
  return fmt::format("{} {}=\"{}\"", name, attribute, value);
}

// As Python prints it: the shortest that reads back exactly, and never like an integer.
void append_number(std::string& text, double number) {
  if (std::isnan(number)) return void(text += "NULL");
  const std::size_t start = text.size();
  fmt::format_to(std::back_inserter(text), "{}", number);
  if (text.find_first_of(".ei", start) == std::string::npos) text += ".0";
}

std::string date_of(const Rational& unix_seconds) {
  const Rational rounded((unix_seconds * 1'000'000).round(), 1'000'000);
  const std::string text = format_utc(rounded);
  return text.substr(0, rounded == Rational(rounded.floor()) ? 19 : 26) + "+00:00";
}

constexpr const char* well_name = "FBR01";
constexpr const char* log_id = "5B8B6FB8-AACA-11E8-9637-0CC47A31FD84";

void open_log(Xml& xml, const std::string& style) {
  constexpr const char* schemas = "http://www.witsml.org/schemas/131";
  xml.open(fmt::format(
      R"(WITSMLComposite xmlns="{0}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" )"
      R"(version="1.3.1.1" xsi:schemaLocation="{0} WITSML_composite.xsd")",
      schemas));
  const auto open_named = [&](const std::string& kind, const std::string& name) {
    xml.open(kind + "Set");
    xml.open(with(kind, kind == "wellLog" ? "uidRef" : "uid", name));
    xml.leaf("name", name);
  };
  open_named("well", well_name);
  open_named("wellbore", well_name);
  open_named("dtsInstalledSystem", style);
  xml.open("fiberInformation");
  xml.open(with("fiber", "uid", "1"));
  xml.leaf("name", well_name);
  xml.leaf("mode", style);
  xml.close(4);
  open_named("dtsMeasurement", style);
  xml.leaf(with("installedSystemUsed", "uidRef", style), style);
  xml.leaf(with("dataInWellLog", "uidRef", log_id), log_id);
  xml.leaf(with("connectedToFiber", "uid", "1"), "");
  xml.close(2);
  open_named("wellLog", log_id);
  xml.leaf("serviceCompany", style);
}

void open_curve(Xml& xml, std::size_t uid, std::string_view mnemonic, std::string_view unit,
                std::string_view description) {
  xml.open(with("logCurveInfo", "uid", std::to_string(uid)));
  xml.leaf("mnemonic", mnemonic);
  xml.leaf("unit", unit);
  xml.leaf("curveDescription", description);
  xml.close();
  xml.open(with("blockInfo", "uid", std::to_string(uid)));
}

Value::List as_list(const Value& value) {
  return value.is_list() ? value.as_list() : Value::List{value};
}

}  // namespace

WitsmlLog::WitsmlLog(const Call& call, bool warns) : style_(escaped(call.text("data_style"))) {
  const Field& x = call.inputs[0];
  is_transposed_ = x.rows.length == 1 && x.columns.length > 1 && !x.is_flat &&
                   (x.columns.kind == Dimension::Kind::time || x.rows.rate == 0);
  const Dimension& rows = is_transposed_ ? x.columns : x.rows;
  const Index ncolumn = is_transposed_ ? 1 : x.columns.length;
  for (const Field& input : call.inputs) {
    if (input.dtype.is_complex()) fail("an input is complex: take its abs or real first");
  }
  if (const Index count = call.inputs.back().shape().product();
      call.inputs.size() > 1 && count != rows.length)
    fail("the log has {} rows, but its gathered input has {} numbers", rows.length, count);
  const Index nband = std::ssize(call.numbers("low_freq"));
  if (nband > ncolumn || std::ssize(call.numbers("high_freq")) < nband) {
    fail("low_freq has {} entries, but high_freq has {} and the input {} columns{}", nband,
         call.numbers("high_freq").size(), ncolumn,
         is_transposed_ ? ", since a single row is written as a column" : "");
  }
  if (warns && nband < ncolumn)
    detail::warn("{}: only {} of its {} columns are written, one for each entry of low_freq",
                 call.title, nband, ncolumn);
  name_curves(call, nband);
  depths_.resize(rows.length);
  std::iota(depths_.begin(), depths_.end(), 0.0);
  if (rows.kind == Dimension::Kind::depth && rows.coordinates) depths_ = *rows.coordinates;
}

void WitsmlLog::name_curves(const Call& call, Index nband) {
  const auto description = [&](const std::string& low, const std::string& high) {
    return fmt::format("from {} Hz to {} Hz (prf={})", low, high, call.inputs[0].sample_rate);
  };
  if (call.inputs.size() > 1) curves_.push_back({"band_0-nyquist", description("0", "Nyquist")});
  const Value::List lows = as_list(find(call.arguments, "low_freq"));
  const Value::List highs = as_list(find(call.arguments, "high_freq"));
  for (Index i = 0; i < nband; ++i) {
    const std::string low = lows[i].to_json();
    const std::string high = highs[i].to_json();
    curves_.push_back({fmt::format("band_{:02}_{}-{}", i + 1, low, high), description(low, high)});
  }
  const Value::List labels =
      call.has("labels") ? as_list(find(call.arguments, "labels")) : Value::List();
  for (std::size_t i = 0; i < std::min(labels.size(), curves_.size()); ++i) {
    const std::string label =
        escaped(labels[i].is_text() ? labels[i].as_text() : labels[i].to_json());
    curves_[i] = {label, label};
  }
}

std::string WitsmlLog::text(std::span<const ArrayView> inputs, const Rational& unix_seconds) const {
  Xml xml;
  open_log(xml, style_);
  xml.leaf("creationDate", date_of(unix_seconds));
  xml.leaf("indexType", "depth");
  xml.leaf("nullValue", "NULL");
  open_curve(xml, 1, "DEPTH", "m", "depth along the fiber");
  xml.leaf("indexType", "length");
  xml.leaf("direction", "increasing");
  xml.leaf(with("indexCurve", "columnIndex", "1"), "1");
  xml.close();
  for (std::size_t i = 0; i < curves_.size(); ++i) {
    open_curve(xml, i + 2, curves_[i].mnemonic, "unitless", curves_[i].description);
    xml.open("blockCurveInfo");
    xml.leaf("curveId", std::to_string(i + 1));
    xml.leaf("columnIndex", std::to_string(i + 1));
    xml.close(2);
  }

  const Index nrow = std::ssize(depths_);
  const Index ncurve = std::ssize(curves_);
  const Index first_band = std::ssize(inputs) - 1;
  const Array table("f64", {nrow, ncurve});
  if (first_band > 0)
    detail::convert(inputs[1].reinterpreted(inputs[1].dtype(), {nrow, 1}), table.slice(1, 0, 1));
  const ArrayView bands = is_transposed_ ? inputs[0].transposed({1, 0}) : inputs[0];
  if (ncurve > first_band)
    detail::convert(bands.slice(1, 0, ncurve - first_band), table.slice(1, first_band, ncurve));
  xml.open("logData");
  const std::string tag = with("data", "id", "1");
  const std::span<const double> values = table.values<const double>();
  std::string line;
  for (Index row = 0; row < nrow; ++row) {
    line.clear();
    append_number(line, depths_[row]);
    for (const double value : values.subspan(row * ncurve, ncurve))
      append_number(line += ", ", value);
    xml.leaf(tag, line);
  }
  return xml.finished();
}

}  // namespace bifrost::das
