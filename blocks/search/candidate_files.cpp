#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/search/candidate_files.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::search {
namespace {

constexpr std::string_view sorted_name = "candidates.csv";
constexpr std::string_view unsorted_name = "candidates.unsorted.csv";
constexpr std::string_view title_row = "snr,dm,time_s,ref_freq_mhz,mjd,width_s,utc,picture\n";

std::string row_of(const Candidate& candidate, bool has_picture) {
  return fmt::format("{:.2f},{:.3f},{:.7f},{},{},{:.6g},{},{}\n", candidate.snr, candidate.dm,
                     candidate.time_s, candidate.ref_freq_mhz,
                     mjd_from_unix(candidate.time).to_double(), candidate.width_s,
                     format_utc(candidate.time), has_picture ? candidate.name + ".png" : "");
}

}  // namespace

std::vector<std::filesystem::path> CandidateFiles::lists_in(const std::filesystem::path& folder) {
  return {folder / sorted_name, folder / unsorted_name};
}

CandidateFiles::CandidateFiles(const std::filesystem::path& folder, bool pictures)
    : folder_(folder), pictures_(pictures) {
  std::error_code error;
  create_directories(folder, error);
  if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
  // What a run that crashed had found is added to, not replaced.
  has_earlier_rows_ = exists(folder / unsorted_name, error);
  unsorted_.open(folder / unsorted_name, std::ios::app);
  append(has_earlier_rows_ ? "" : title_row);
  first_byte_ = file_size(folder / unsorted_name, error);
  if (pictures) painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
}

CandidateFiles::~CandidateFiles() {
  if (std::error_code ignored; !has_earlier_rows_ && !has_own_rows_)
    remove(folder_ / unsorted_name, ignored);
}

void CandidateFiles::append(std::string_view text) {
  if (!(unsorted_ << text << std::flush))
    fail("{}: cannot write: {}", (folder_ / unsorted_name).string(), system_message(errno));
}

void CandidateFiles::add(CandidatePicture picture) {
  constexpr std::size_t most_waiting = 512;
  has_own_rows_ = true;
  append(row_of(picture.candidate, pictures_));
  if (!pictures_) return;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.size() < most_waiting || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  waiting_.push_back(std::move(picture));
  changed_.notify_all();
}

void CandidateFiles::draw_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested() &&
         !failure_) {
    const CandidatePicture picture = waiting_.front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      OutputFile file(folder_ / (picture.candidate.name + ".png"));
      file.write(draw_png(picture));
      file.commit();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    waiting_.pop_front();
    changed_.notify_all();
  }
}

void CandidateFiles::finish() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return waiting_.empty() || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }
  // Read back, so that a live search holds none of them.
  const std::string all = read_whole(folder_ / unsorted_name, std::string::npos);
  if (all.size() < first_byte_ + (has_own_rows_ ? 1 : 0))
    fail("{}: it was removed or cut short during the search", (folder_ / unsorted_name).string());
  std::vector<std::pair<double, std::string_view>> rows;
  for (std::string_view rest = std::string_view(all).substr(first_byte_); !rest.empty();) {
    const std::string_view row = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rows.emplace_back(-parse_number(row.substr(0, row.find(','))).value_or(0), row);
    rest.remove_prefix(row.size());
  }
  std::ranges::sort(rows);
  OutputFile file(folder_ / sorted_name);
  file.write(title_row);
  for (const auto& [rank, text] : rows) file.write(text);
  file.commit();
  has_own_rows_ = false;
}

}  // namespace bifrost::detail::search
