#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/blocks/pulsar/ephemeris.hpp>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail {
namespace {

// Writers disagree about the columns, so lines are read as words.
class PolycoReader {
 public:
  explicit PolycoReader(std::string_view text) : rest_(without_byte_order_mark(text)) {}

  std::vector<PhasePolynomial> read_all() {
    std::vector<PhasePolynomial> sets;
    while (next_line()) sets.push_back(read_set());
    if (sets.empty()) fail("it holds no polycos");
    return sets;
  }

 private:
  bool next_line() {
    for (words_.clear(); words_.empty() && !rest_.empty(); ++line_) {
      std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
      rest_.remove_prefix(line.size());
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
      for (line = trim(line.substr(0, line.find('#'))); !line.empty();) {
        words_.push_back(line.substr(0, line.find_first_of(" \t")));
        line = trim(line.substr(words_.back().size()));
      }
    }
    return !words_.empty();
  }

  void require_line(std::string_view what) {
    if (!next_line()) fail("it ends at line {}, before {}", line_, what);
  }

  [[noreturn]] void reject(std::size_t place, std::string_view what) const {
    if (place >= words_.size()) fail("line {} ends before {}", line_, what);
    fail("line {} has '{}' for {}", line_, words_[place].substr(0, 40), what);
  }

  double number(std::size_t place, std::string_view what, double least = -HUGE_VAL,
                double most = HUGE_VAL) const {
    const auto value = place < words_.size() ? parse_number(words_[place]) : std::nullopt;
    if (!value || *value < least || *value > most) reject(place, what);
    return *value;
  }

  // A double would lose the microseconds of an MJD, and of a count of turns.
  Rational exact(std::size_t place, std::string_view what, double most) const {
    const double rough = number(place, what, -most, most);
    return parse_decimal(words_[place]).value_or(rough);
  }

  PhasePolynomial read_set() {
    PhasePolynomial set;
    if (words_.front().starts_with("ChebyModel"))
      fail("it is a predictor of TEMPO2: make polycos with its option -tempo1");
    set.pulsar = words_.front();
    set.middle = unix_from_mjd(exact(3, "the MJD", 1e6));
    set.dm = number(4, "the DM");

    require_line("the reference phase");
    const Rational phase = exact(0, "the reference phase", 1e18);
    const double spin_hz = number(1, "the spin frequency", 1e-9, 1e9);
    set.half_span_s = 30 * number(3, "the span in minutes", 1e-3);
    const double count = number(4, "the number of coefficients", 1, 100);
    if (count != std::floor(count)) reject(4, "the number of coefficients");
    set.freq_mhz = number(5, "the observing frequency", 0);

    while (static_cast<double>(set.coefficients.size()) < count) {
      require_line("the last coefficient");
      for (std::size_t i = 0; i < words_.size(); ++i) {
        const double per_minute = number(i, "a coefficient");
        // Some writers fill the last line with zeros.
        if (static_cast<double>(set.coefficients.size()) >= count && per_minute != 0)
          fail("line {} has more than {} coefficients", line_, count);
        set.coefficients.push_back(per_minute / std::pow(60.0L, set.coefficients.size()));
      }
    }
    set.coefficients.resize(std::max<std::size_t>(2, set.coefficients.size()));
    set.coefficients[0] += (phase - phase.floor()).to_double();
    set.coefficients[1] += spin_hz;
    return set;
  }

  std::string_view rest_;
  std::vector<std::string_view> words_;
  int line_ = 0;
};

}  // namespace

std::vector<PhasePolynomial> read_polycos(const std::filesystem::path& file) {
  constexpr Index largest_nbyte = 64 << 20;
  const InputFile input(file);
  return concerning(file.string(), [&] {
    if (input.size() > largest_nbyte)
      fail("a file of polycos may have {}", format_bytes(largest_nbyte));
    const std::string text = input.read_text(0, input.size());
    if (text.find('\0') != std::string::npos)
      fail("it is not plain text: save it as ASCII or UTF-8");
    return PolycoReader(text).read_all();
  });
}

}  // namespace bifrost::detail
