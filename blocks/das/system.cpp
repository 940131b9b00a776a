#include <bifrost/blocks/das/command.hpp>
#include <bifrost/blocks/das/system.hpp>
#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::das {

Value::Map read_object(const std::filesystem::path& file) {
  constexpr Index largest_nbyte = 16 << 20;
  const detail::InputFile input(file);
  return detail::concerning(file.string(), [&] {
    if (input.size() > largest_nbyte)
      detail::fail("it has {} bytes, but may have {}", input.size(),
                   detail::format_bytes(largest_nbyte));
    const Value value = Value::from_json(detail::as_utf8(input.read_text(0, input.size())));
    if (!value.is_map()) detail::fail("it must hold one JSON object, in braces");
    return value.as_map();
  });
}

void warn_of_stray_keys(const std::string& subject, const Value::Map& given,
                        const std::vector<std::string>& known, bool heeds_numbers) {
  for (const auto& [key, value] : given) {
    if (std::ranges::count(known, key) > 0) continue;
    const std::string hint = key.size() < 3 ? "" : detail::near_miss(key, known);
    if (!hint.empty() || (heeds_numbers && value.is_number()))
      detail::warn("{}: '{}' is ignored{}", subject, key, hint);
  }
}

System::System(const std::filesystem::path& file) {
  const Call keys{read_object(file)};
  warn_of_stray_keys(file.string(), keys.arguments,
                     {"in_directory", "out_directory", "in_drive", "out_drive", "project", "data",
                      "results", "config", "prf", "measured_depth", "time_scale", "chunk_seconds",
                      "BOX_SIZE", "BOXSIZE", "parallel_flag", "ncpu"},
                     false);
  detail::concerning(file.string(), [&] {
    const auto text = [&](const char* key) {
      if (!keys.has(key)) detail::fail("it has no {}", key);
      std::string given = keys.text(key);
      if (given.find('\0') != std::string::npos) detail::fail("{} has a null character", key);
      return given;
    };
    const auto path = [&](const char* key) {
      return file.parent_path() / (text(key).empty() ? "." : text(key));
    };
    const bool has_drives = keys.has("in_drive");
    input = has_drives ? path("in_drive") / text("project") / text("data") : path("in_directory");
    out_directory =
        has_drives ? path("out_drive") / text("project") / text("results") : path("out_directory");
    graph = path("config");
    std::error_code error;
    if (!exists(input, error)) detail::fail("its input {} does not exist", input.string());
    const std::filesystem::path folder = is_directory(input) ? input : input.parent_path();
    for (const auto& [key, target] :
         {std::pair("measured_depth", &depths), {"time_scale", &times}}) {
      if (keys.has(key) && !text(key).empty() && text(key) != "NONE") *target = folder / text(key);
    }
    if (keys.has("prf")) sample_rate = keys.number("prf");
    if (sample_rate && !(*sample_rate > 0))
      detail::fail("prf is {}, but must be above 0", *sample_rate);
    if (keys.has("chunk_seconds")) chunk_seconds = keys.number("chunk_seconds");
    if (!(chunk_seconds >= 1e-3 && chunk_seconds <= 86'400))
      detail::fail("chunk_seconds is {}, but must be from 0.001 to 86400", chunk_seconds);
    if (!keys.has("measured_depth") && exists(folder / "measured_depth.npy", error))
      log(Severity::notice,
          "measured_depth.npy is not used, since the system file has no key measured_depth");
  });
}

}  // namespace bifrost::das
