#include <fcntl.h>

#include <bifrost/blocks/dump/record.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/core/host/descriptor.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::dump {
namespace {

namespace fs = std::filesystem;

// No dot survives, so a name can neither climb nor look like another dump's numbered file.
std::string safe_name(std::string_view name) {
  constexpr std::size_t longest = 120;
  std::string safe;
  while (!name.empty() && safe.size() < longest) {
    const std::size_t length = utf8_length(name);
    const char c = name[0];
    const bool is_plain = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') ||
                          (c >= 'a' && c <= 'z') || c == '+' || (c == '-' && !safe.empty());
    safe += length > 1 || is_plain ? name.substr(0, length) : "_";
    name.remove_prefix(std::max<std::size_t>(1, length));
  }
  return safe;
}

// A link counts, wherever it leads.
bool is_taken(const std::string& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

bool is_taken_with_companions(const std::string& path) {
  return is_taken(path) || is_taken(path + ".json") || is_taken(path + ".gaps.csv") ||
         is_taken(path + ".json.gaps.csv");
}

}  // namespace

Record::Record(const fs::path& folder, std::string_view name, std::string_view extension,
               const DumpRequest& request)
    : extension_(extension), contents_{{"request", request.to_map()}, {"outcome", "unfinished"}} {
  const auto stem = [&](Index repeat) {
    return folder / (safe_name(name) + (repeat == 1 ? "" : fmt::format("-{}", repeat)));
  };
  // In strides, since an instrument may give one name to every trigger of a year.
  Index repeat = 1;
  for (Index stride = Index{1} << 30; stride > 0 && is_taken(stem(1).string() + ".json");
       stride /= 2) {
    if (is_taken(stem(repeat + stride).string() + ".json")) repeat += stride;
  }
  for (;; ++repeat) {
    stem_ = stem(repeat);
    path_ = stem_.string() + ".json";
    if (is_taken_with_companions(stem_.string() + extension_)) continue;
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (const int code = errno; !file && code != EEXIST)
      fail("{}: cannot create it: {}", path_.string(), system_message(code));
    if (!file) continue;
    // This is all that a run that is killed leaves to say what was asked.
    const std::string text = Value(contents_).to_json(2) + "\n";
    std::ignore = ::write(file.get(), text.data(), text.size());
    return;
  }
}

fs::path Record::next_data_path() {
  while (true) {
    const int number = nfile_++;
    std::string path =
        stem_.string() + (number == 0 ? "" : fmt::format(".{}", number)) + extension_;
    if (!is_taken_with_companions(path)) return path;
  }
}

void Record::complete(const DumpAnswer& answer) {
  for (auto& [key, value] : answer.to_map()) contents_[key] = value;
  OutputFile file(path_);
  file.write(Value(contents_).to_json(2) + "\n");
  file.commit();
}

}  // namespace bifrost::detail::dump
