#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>

namespace bifrost::detail {
namespace {

namespace fs = std::filesystem;

}  // namespace

fs::path FileSink::choose_path(std::string_view extension, std::string_view part) {
  fs::path stem = options_.filename;
  std::string ending(extension);
  if (stem.empty()) {
    std::string name = fs::path(header_.name).filename().string();
    std::ranges::replace(name, '\0', '_');
    stem = name.empty() || name == "." || name == ".." ? "unnamed" : name;
  } else {
    ending = stem.extension().string();
    stem.replace_extension();
  }
  for (int repeat = 0;; ++repeat) {
    const std::string number = repeat == 0 ? "" : fmt::format(".{}", repeat);
    fs::path path =
        options_.path / fs::path(fmt::format("{}{}{}{}", stem.string(), number, part, ending));
    if (paths_used_.insert(path).second) return path;
  }
}

OutputFile& FileSink::create(std::string_view extension, std::string_view part) {
  return create_at(choose_path(extension, part));
}

OutputFile& FileSink::create_at(const fs::path& path) {
  claim_output(path);
  if (first_path_.empty()) first_path_ = path;
  // A draft goes again without a trace, but to open a pipe would wait for its reader, and end it.
  bool spares_it = mode() != RunMode::run && OutputFile::is_stream(path);
  if (std::error_code told_below;
      !options_.path.empty() && !fs::exists(options_.path, told_below)) {
    require_usable_folder(options_.path);
    spares_it = mode() != RunMode::run;
    if (!spares_it) fs::create_directories(options_.path, told_below);
  }
  return files_.emplace_back(spares_it ? "/dev/null" : path);
}

void FileSink::refuse_narrowing(std::string_view format) const {
  if (options_.nbits || options_.scale)
    fail("{} does not apply to {}, which keeps the stream's type",
         options_.nbits ? "nbits" : "scale", format);
}

void FileSink::refuse_pipe(const OutputFile& file, std::string_view format) {
  if (std::error_code absent; fs::is_fifo(file.path(), absent))
    fail("{}: {} counts its samples at its start, so it cannot go to a pipe", file.path().string(),
         format);
}

void FileSink::complete(OutputFile& file) {
  file.commit();
  files_.remove_if([&](const OutputFile& each) { return &each == &file; });
}

void FileSink::on_sequence(const Header& input) {
  header_ = input;
  first_path_.clear();
  missing_nframe_ = 0;
  nframe_ = 0;
  begin(input);
}

void FileSink::on_data(const ReadGulp& in) {
  // The gaps go first, so that whenever we are killed, no zeros are left that pass for samples.
  if (!holds_gaps() && !in.gaps().empty()) {
    for (const Gap& gap : in.gaps()) record(gap);
    if (OutputFile* file = gap_file(); file != nullptr && !gaps_.empty())
      file->flush_with_tail(gap_report_row(gaps_.back()));
  }
  // Counted first, so that what fitted of a first gulp is kept too.
  nframe_ += in.nframe();
  write(in);
  missing_nframe_ += missing_share(in.gaps(), in.box()) * static_cast<double>(in.nframe());
}

void FileSink::record(const Gap& gap) {
  const int axis = header_.frame_axis();
  append_gap(gaps_, gap, axis, {0, gap.box.end(axis)});
  if (gaps_.size() < 2) return;
  const Gap latest = gaps_.back();
  gaps_.pop_back();
  flush_gaps();
  gaps_.push_back(latest);
}

OutputFile* FileSink::gap_file() {
  if (gap_file_) return &*gap_file_;
  if (first_path_.empty() || OutputFile::is_stream(first_path_)) return nullptr;
  gap_file_.emplace(gap_report_path(first_path_));
  gap_file_->write(gap_report_title(header_));
  return &*gap_file_;
}

void FileSink::flush_gaps() {
  for (const Gap& gap : std::exchange(gaps_, {})) {
    if (OutputFile* file = gap_file()) file->write(gap_report_row(gap));
  }
}

void FileSink::publish_gaps() {
  flush_gaps();
  if (first_path_.empty()) return;
  if (gap_file_) {
    gap_file_->publish();
  } else if (std::error_code absent; !OutputFile::is_stream(first_path_)) {
    // One from an earlier run would describe other data.
    fs::remove(gap_report_path(first_path_), absent);
  }
}

void FileSink::report_gaps() {
  publish_gaps();
  if (gap_file_) gap_file_->commit();
  if (missing_nframe_ > 0 && !first_path_.empty()) {
    warn("{}: {:.3g}% of the samples behind it were lost{}{}", first_path_.string(),
         100 * missing_nframe_ / static_cast<double>(nframe_),
         holds_gaps() ? ", as its weights say" : " and count as zeros",
         gap_file_ ? "; see " + gap_report_path(first_path_).string() : "");
  }
  gap_file_.reset();
}

void FileSink::on_sequence_end() {
  finish();
  flush_gaps();
  // Everything is on disk before anything gets its name, so a full disk leaves no half result.
  for (OutputFile& file : files_) file.sync();
  report_gaps();
  narrow_.report(first_path_.string());
  while (!files_.empty()) complete(files_.front());
}

void FileSink::keep_drafts() noexcept {
  if (files_.empty() || nframe_ == 0) return;
  try {
    finish();
    flush_gaps();
  } catch (const std::exception& error) {
    warn("{}", error.what());
  }
  fs::path first;
  for (OutputFile& file : files_) {
    const fs::path draft = file.keep_draft();
    if (draft.empty()) continue;
    if (first.empty()) first = draft;
    warn("what there is of {} is in {}", file.path().string(), draft.string());
  }
  const fs::path gaps = gap_file_ && !first.empty() ? gap_file_->keep_draft() : fs::path();
  // The first file may have its name already.
  const bool is_named = files_.front().path() != first_path_;
  if (std::error_code ignored; !gaps.empty())
    fs::rename(gaps, gap_report_path(is_named ? first_path_ : first), ignored);
}

void FileSink::on_abort() noexcept {
  if (options_.keep_partial) keep_drafts();
  abandon();
  files_.clear();
  gap_file_.reset();
}

}  // namespace bifrost::detail
