#include <glob.h>

#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>

namespace bifrost::detail {
namespace {

struct ReadArguments : ReadOptions {
  std::vector<std::string> filenames;
};

// A name that no file has, and that matches some as a shell's pattern, stands for those.
Paths matching(const std::vector<std::string>& names) {
  Paths paths;
  for (const std::string& name : names) {
    glob_t found{};
    std::error_code absent;
    if (std::filesystem::exists(name, absent) ||
        glob(name.c_str(), GLOB_NOESCAPE, nullptr, &found) != 0) {
      paths.emplace_back(name);
    } else {
      paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
    globfree(&found);
  }
  return paths;
}

BlockType source(std::string name, const FileFormat* format, std::string summary) {
  Declare<ReadArguments> type(std::move(name), BlockKind::source, std::move(summary));
  type.required("filenames", &ReadArguments::filenames,
                "The files, in order; by name, a pattern such as scan.*.raw will do")
      .optional("gulp_nframe", &ReadOptions::gulp_nframe, "0 chooses about 1 MiB", "frames");
  // The order is that of Python's positional arguments, which start with the original's.
  if (format == nullptr || format == &sigproc_format()) {
    type.optional("unpack", &ReadOptions::unpack, "Widen SIGPROC samples of under 8 bits to bytes");
  }
  type.optional("join", &ReadOptions::join,
                "Files that continue one another make one sequence; by default only for GUPPI RAW");
  if (format == nullptr || format == &dada_format()) {
    type.optional("order", &ReadOptions::order,
                  "For DADA: TFP or TPF, in place of what the file suggests");
  }
  if (format != &wav_format() && format != &guppi_format() && format != &serialize_format()) {
    type.optional("sample_rate", &ReadOptions::sample_rate, "For files that do not state it", "Hz");
  }
  return type.made_by([format](const ReadArguments& arguments) {
    return file_source(format, matching(arguments.filenames), arguments);
  });
}

BlockType sink(std::string name, const FileFormat& format, std::string summary,
               std::string nbits = "") {
  Declare<WriteOptions> type(std::move(name), BlockKind::sink, std::move(summary));
  type.optional("path", &WriteOptions::path, "The folder for files named after their sequences");
  if (&format == &serialize_format()) {
    type.optional("max_file_size", &WriteOptions::max_file_size,
                  "For each data file; negative for no limit", "bytes");
  }
  type.optional("filename", &WriteOptions::filename, "The whole name of the file, in place of that")
      .optional("keep_partial", &WriteOptions::keep_partial,
                "If the pipeline fails, keep what was written");
  if (!nbits.empty()) type.optional("nbits", &WriteOptions::nbits, std::move(nbits), "bits");
  if (&format == &guppi_format()) {
    type.optional("block_nsample", &WriteOptions::block_nsample,
                  "By default the length of fine_time, or about 8 MiB", "samples")
        .optional("blocks_per_file", &WriteOptions::blocks_per_file,
                  "Split the scan into numbered files", "blocks");
  }
  return type.made_by(format.make_sink);
}

const std::array<Registration, 14> registrations{
    source("read_file", nullptr, "Reads files of any known format, recognised by content."),
    source("read_guppi_raw", &guppi_format(), "Reads GUPPI RAW as [time, freq, fine_time, pol]."),
    source("read_sigproc", &sigproc_format(), "Reads SIGPROC as [time, pol, freq]."),
    source("read_dada", &dada_format(), "Reads DADA as [time, freq, pol], or as it was written."),
    source("deserialize", &serialize_format(), "Reads what serialize wrote, from NAME.bf."),
    source("read_wav", &wav_format(), "Reads WAV as [time, pol]."),
    source("read_npy", &npy_format(), "Reads NumPy arrays whose first axis is time."),
    sink("write_guppi_raw", guppi_format(), "Writes complex voltages as GUPPI RAW.",
         "2, 4, 8 or 16; by default the stream's"),
    sink("write_sigproc", sigproc_format(), "Writes SIGPROC filterbanks, time series or profiles.",
         "1, 2, 4, 8, 16 or 32; by default the stream's"),
    sink("write_dada", dada_format(), "Writes any stream as DADA, with time slowest."),
    sink("serialize", serialize_format(),
         "Writes any stream as a JSON header and files of raw frames."),
    sink("write_wav", wav_format(), "Writes WAV, or RF64 past 4 GiB.",
         "8, 16, 24 or 32; by default the stream's"),
    sink("write_npy", npy_format(), "Writes a NumPy array, with the frame axis first."),
    sink("write_waterfall", waterfall_format(), "Draws power against frequency and time as a PNG."),
};

}  // namespace
}  // namespace bifrost::detail
