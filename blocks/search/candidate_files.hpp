#pragma once

#include <bifrost/blocks/search/candidate_picture.hpp>
#include <condition_variable>
#include <deque>
#include <fstream>
#include <mutex>
#include <thread>

namespace bifrost::detail::search {

/// A folder of candidates. Until the end they are appended to a list that survives a crash, and
/// pictures are drawn on a thread of their own.
class CandidateFiles {
 public:
  CandidateFiles(const std::filesystem::path& folder, bool pictures);

  ~CandidateFiles();

  static std::vector<std::filesystem::path> lists_in(const std::filesystem::path& folder);

  /// It waits only if very many pictures do.
  void add(CandidatePicture picture);
  void finish();

 private:
  void append(std::string_view text);
  void draw_until(const std::stop_token& stop);

  std::filesystem::path folder_;
  bool pictures_;
  std::ofstream unsorted_;
  /// Where this run's rows start in it, and whether it has any that are nowhere else.
  std::size_t first_byte_ = 0;
  bool has_earlier_rows_ = false;
  bool has_own_rows_ = false;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<CandidatePicture> waiting_;
  std::exception_ptr failure_;
  std::jthread painter_;
};

}  // namespace bifrost::detail::search
