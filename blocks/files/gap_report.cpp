#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <fstream>

namespace bifrost::detail {
namespace {

std::string csv_field(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::vector<std::string> csv_fields(std::string_view line, char separator) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && i > 0 && line[i - 1] == '"') fields.back() += '"';
    } else if (line[i] == separator && !is_quoted) {
      fields.emplace_back();
    } else {
      fields.back() += line[i];
    }
  }
  return fields;
}

std::string column_name(const Header& header, std::size_t axis) {
  const std::string& label = header.axes[axis].label;
  return label.empty() ? fmt::format("axis{}", axis) : label;
}

// The next that holds anything, whatever its end.
std::optional<std::string> next_line(std::streambuf& text) {
  constexpr std::size_t longest = 4096;
  std::string line;
  for (int c = 0; c != EOF; line.clear()) {
    while ((c = text.sbumpc()) != EOF && c != '\n' && c != '\r') {
      if (line.size() == longest) fail("a line may have {} bytes", longest);
      line += static_cast<char>(c);
    }
    if (line.find_first_not_of(" \t,;\x1A") != std::string::npos) return line;
  }
  return std::nullopt;
}

/// As we wrote it, or as a spreadsheet saved it again.
class Table {
 public:
  explicit Table(std::string_view title) {
    // Labels may hold anything, but the last column is ours.
    const std::size_t last = title.find_last_of(",;\t", lower_case(title).rfind("missing"));
    if (last == std::string_view::npos) fail("its first line does not name its columns");
    separator_ = title[last];
    columns_ = csv_fields(title, separator_);
  }

  void read_row(std::string_view line) { row_ = csv_fields(line, separator_); }

  double number(const std::string& column) const {
    auto found = std::ranges::find(columns_, column);
    if (found == columns_.end()) {
      found = std::ranges::find(columns_, lower_case(column),
                                [](const std::string& each) { return lower_case(trim(each)); });
    }
    const auto place = static_cast<std::size_t>(found - columns_.begin());
    const auto value =
        place < row_.size() && place < columns_.size() ? parse_number(row_[place]) : std::nullopt;
    if (!value || *value < 0 || *value > 1e18) fail("a row has no {}", column);
    return *value;
  }

  Range range(const std::string& axis) const {
    const auto first = static_cast<Index>(number("first_" + axis));
    return {first, first + static_cast<Index>(number("count_" + axis))};
  }

 private:
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::vector<std::string> row_;
};

void append_row(const Table& table, const Header& header, Index nframe, Index fine_nsample,
                std::vector<Gap>& gaps) {
  Gap gap{.missing = table.number("missing")};
  for (std::size_t axis = 0; axis < header.axes.size(); ++axis) {
    const Range range = table.range(column_name(header, axis));
    if (header.axes[axis].length != streamed && range.end > header.axes[axis].length)
      fail("a gap lies outside the samples");
    gap.box.begin.push_back(range.begin);
    gap.box.extent.push_back(range.size());
  }
  if (gap.missing == 0 || gap.missing > 1) fail("a missing share is {}", gap.missing);
  // The file may have been cut short.
  if (fine_nsample == 0) return append_gap(gaps, gap, header.frame_axis(), {0, nframe});

  const Range fine = table.range("fine_time");
  if (fine.end > fine_nsample) fail("a gap lies outside the samples");
  const Range frames{gap.box.begin[0], std::min(gap.box.end(0), nframe / fine_nsample + 1)};
  const Index run = fine.size() == fine_nsample ? frames.size() : 1;
  for (Index frame = frames.begin; frame < frames.end; frame += run) {
    gaps.push_back({gap.box.with(0, checked_product(frame, fine_nsample) + fine.begin,
                                 checked_product(run, fine.size())),
                    gap.missing});
  }
}

// A writer that is killed leaves NAME.NUMBER.partial beside NAME.gaps.csv.NUMBER.partial.
std::filesystem::path report_left_for(const std::filesystem::path& file) {
  std::error_code absent;
  if (file.extension() != ".partial" || exists(gap_report_path(file), absent))
    return gap_report_path(file);
  const std::filesystem::path numbered = file.stem();
  return gap_report_path(file.parent_path() / numbered.stem()).string() +
         numbered.extension().string() + ".partial";
}

}  // namespace

std::filesystem::path gap_report_path(const std::filesystem::path& file) {
  return file.string() + ".gaps.csv";
}

std::string gap_report_title(const Header& stream) {
  std::string title;
  for (std::size_t axis = 0; axis < stream.axes.size(); ++axis) {
    const std::string name = column_name(stream, axis);
    title += csv_field("first_" + name) + ',' + csv_field("count_" + name) + ',';
  }
  return title + "missing\n";
}

std::string gap_report_row(const Gap& gap) {
  std::string row;
  for (int axis = 0; axis < gap.box.begin.rank(); ++axis)
    row += fmt::format("{},{},", gap.box.begin[axis], gap.box.extent[axis]);
  return row + fmt::format("{}\n", gap.missing);
}

std::vector<Gap> read_gap_report(const std::filesystem::path& file, const Header& header,
                                 Index nframe, Index fine_nsample) {
  const std::filesystem::path path = report_left_for(file);
  std::error_code absent;
  if (!is_regular_file(path, absent)) return {};
  std::ifstream report(path);
  if (!report) fail("{}: {}", path.string(), system_message(errno));
  std::vector<Gap> gaps;
  concerning(path.string(), [&] {
    const std::optional<std::string> title = next_line(*report.rdbuf());
    if (!title) return;
    Table table(without_byte_order_mark(*title));
    while (const auto line = next_line(*report.rdbuf())) {
      table.read_row(*line);
      append_row(table, header, nframe, fine_nsample, gaps);
    }
  });
  return gaps;
}

}  // namespace bifrost::detail
