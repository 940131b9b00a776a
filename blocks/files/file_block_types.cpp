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
  const auto is_for = [&](std::initializer_list<std::string_view> names) {
    return format == nullptr || std::ranges::count(names, format->name) > 0;
  };
  if (is_for({"sigproc"}))
    type.optional("unpack", &ReadOptions::unpack, "Widen SIGPROC samples of under 8 bits to bytes");
  type.optional(
      "join", &ReadOptions::join,
      "Files that continue one another make one sequence; by default where recorders split a scan");
  if (is_for({"dada"}))
    type.optional("order", &ReadOptions::order,
                  "For DADA: such as TPF or TAFT256P, in place of what the file suggests");
  if (is_for({"sigproc", "dada", "npy", "vdif", "lwa", "psrfits", "fbh5"}))
    type.optional("sample_rate", &ReadOptions::sample_rate, "For files that do not state it", "Hz");
  type.optional("follow", &ReadOptions::follow,
                "Read on as the last file grows, until it has not for so long", "s");
  if (is_for({"sigproc", "dada", "npy", "vdif", "wav"})) {
    type.optional("first_mhz", &ReadOptions::first_mhz,
                  "The centre of the first channel, if it is not stated", "MHz")
        .optional("step_mhz", &ReadOptions::step_mhz,
                  "From one channel to the next; negative for a lower sideband", "MHz");
  }
  if (is_for({"sigproc", "dada", "npy", "wav"}))
    type.optional("start_utc", &ReadOptions::start_utc,
                  "The time of the first sample, if it is not stated");
  if (format == nullptr)
    type.optional("binary", &ReadOptions::binary,
                  "For bare samples: their type and axes, such as ci8,freq=64,pol=2");
  return type.made_by([format](const ReadArguments& arguments) {
    return file_source(format, matching(arguments.filenames), arguments);
  });
}

struct BinaryArguments {
  std::vector<std::string> filenames;
  Index gulp_size = 1;
  Index gulp_nframe = 0;
  DType dtype;
  std::optional<double> follow;
};

BlockType binary_source() {
  return Declare<BinaryArguments>("binary_read", BlockKind::source,
                                  "Reads bare samples as [streamed, gulped].")
      .required("filenames", &BinaryArguments::filenames,
                "The files, each of which makes a sequence")
      .required("gulp_size", &BinaryArguments::gulp_size, "The values in a frame")
      .required("gulp_nframe", &BinaryArguments::gulp_nframe, "0 chooses about 1 MiB", "frames")
      .required("dtype", &BinaryArguments::dtype, "The type of the values, which are little-endian")
      .optional("follow", &BinaryArguments::follow,
                "Read on as the last file grows, until it has not for so long", "s")
      .made_by([](const BinaryArguments& arguments) {
        ReadOptions options =
            binary_options(arguments.gulp_size, arguments.gulp_nframe, arguments.dtype);
        options.follow = arguments.follow;
        return file_source(&binary_format(), matching(arguments.filenames), options);
      });
}

BlockType sink(std::string name, const FileFormat& format, std::string summary,
               std::string nbits = "") {
  Declare<WriteOptions> type(std::move(name), BlockKind::sink, std::move(summary));
  if (&format == &binary_format())
    type.optional("file_ext", &WriteOptions::file_ext, "The extension, without its dot");
  type.optional("path", &WriteOptions::path, "The folder for files named after their sequences");
  if (&format == &serialize_format()) {
    type.optional("max_file_size", &WriteOptions::max_file_size,
                  "For each data file; negative for no limit", "bytes");
  }
  type.optional("filename", &WriteOptions::filename, "The whole name of the file, in place of that")
      .optional("keep_partial", &WriteOptions::keep_partial,
                "If the pipeline fails, keep what was written");
  const bool can_narrow = !nbits.empty();
  if (can_narrow) type.optional("nbits", &WriteOptions::nbits, std::move(nbits), "bits");
  if (&format == &guppi_format()) {
    type.optional("block_nsample", &WriteOptions::block_nsample,
                  "By default the length of fine_time, or about 8 MiB", "samples")
        .optional("blocks_per_file", &WriteOptions::blocks_per_file,
                  "Split the scan into numbered files", "blocks");
  }
  if (&format == &vdif_format() || &format == &psrfits_format())
    type.optional("block_nsample", &WriteOptions::block_nsample,
                  "In a frame of VDIF or a row of PSRFITS", "samples");
  if (&format == &dada_format())
    type.optional("order", &WriteOptions::order, "TFP or TPF; by default the stream's");
  if (&format == &fbh5_format())
    type.optional("compress", &WriteOptions::compress,
                  "Use bitshuffle and LZ4, for which other programs need a plug-in");
  if (can_narrow)
    type.optional("scale", &WriteOptions::scale,
                  "Multiply by this, then round and clip to what is stored");
  return type.made_by(format.make_sink);
}

const std::array<Registration, 23> registrations{
    source("read_file", nullptr, "Reads files of any known format, recognised by content."),
    source("read_guppi_raw", &guppi_format(), "Reads GUPPI RAW as [time, freq, fine_time, pol]."),
    source("read_sigproc", &sigproc_format(), "Reads SIGPROC as [time, pol, freq]."),
    source("read_dada", &dada_format(), "Reads DADA as [time, freq, pol], or as it was written."),
    source("read_vdif", &vdif_format(), "Reads VDIF as voltages, [time, thread, fine_time, freq]."),
    source("read_lwa", &lwa_format(), "Reads the LWA's DRX, TBN, TBF and COR recordings."),
    source("read_psrfits", &psrfits_format(),
           "Reads search-mode PSRFITS as [time, pol, freq], with its scales applied."),
    source("read_fbh5", &fbh5_format(), "Reads FBH5 as [time, pol, freq]."),
    binary_source(),
    source("deserialize", &serialize_format(), "Reads what serialize wrote, from NAME.bf."),
    source("read_wav", &wav_format(), "Reads WAV as [time, pol]."),
    source("read_npy", &npy_format(), "Reads NumPy arrays whose first axis is time."),
    sink("write_guppi_raw", guppi_format(), "Writes complex voltages as GUPPI RAW.",
         "2, 4, 8 or 16; by default the stream's"),
    sink("write_sigproc", sigproc_format(), "Writes SIGPROC filterbanks, time series or profiles.",
         "1, 2, 4, 8, 16 or 32; by default the stream's"),
    sink("write_dada", dada_format(), "Writes any stream as DADA, with time slowest.",
         "8, 16, 32 or 64; by default the stream's"),
    sink("write_vdif", vdif_format(),
         "Writes voltages as VDIF. Axes other than time and freq make the threads.",
         "1 to 8; by default the stream's, or 8"),
    sink("write_psrfits", psrfits_format(), "Writes powers as search-mode PSRFITS.",
         "1, 2, 4, 8, 16 or 32; values that do not fit are scaled by row and channel"),
    sink("write_fbh5", fbh5_format(), "Writes powers as FBH5.",
         "8, 16 or 32; by default what holds the stream"),
    sink("binary_write", binary_format(), "Writes bare samples, with the frame axis first."),
    sink("serialize", serialize_format(),
         "Writes any stream as a JSON header and files of raw frames."),
    sink("write_wav", wav_format(), "Writes WAV, or RF64 past 4 GiB.",
         "8, 16, 24 or 32; by default the stream's"),
    sink("write_npy", npy_format(), "Writes a NumPy array, with the frame axis first."),
    sink("write_waterfall", waterfall_format(), "Draws power against frequency and time as a PNG."),
};

}  // namespace
}  // namespace bifrost::detail
