#include <bifrost/blocks/net/formats/lwa_fields.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/tools/bench/baselines.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <fstream>

namespace bifrost::bench {
namespace readers {
namespace {

namespace fs = std::filesystem;
namespace net = detail::net;

constexpr Index plain_file_nbyte = 512 << 20;
constexpr Index packed_file_nbyte = 128 << 20;
constexpr Index piece_nbyte = 256 << 10;

struct Case {
  std::string name;
  std::string extension;
  DType dtype;
  Index nchan;
  Index npol;
  std::optional<Index> nbit{};
  /// The module that it is compared with, in place of a plain read.
  std::string peer{};
  bool compress = false;
};

void write_noise(const fs::path& path, const Case& kind) {
  Header header{kind.dtype,
                {{"time", streamed, Scale{1'700'000'000, Rational(1, 1'024'000)}, "s"},
                 {"pol", kind.npol},
                 {"freq", kind.nchan, Scale{1400, 1}, "MHz"}}};
  if (kind.extension == ".vdif") header.axis("freq").scale.reset();
  const Index nbit = kind.nbit.value_or(kind.dtype.component_nbit());
  const Index nframe = (kind.peer.empty() ? plain_file_nbyte : packed_file_nbyte) * 8 /
                       (nbit * kind.dtype.ncomponent() * kind.nchan * kind.npol);
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source(header, [nframe, is_wide = kind.dtype.component_nbit() == 32](WriteGulp& out) {
    auto state = static_cast<std::uint32_t>(out.first_frame());
    // As floats they are from 1 to 2, and as integers they fit in 24 bits.
    const std::uint32_t exponent = out.data().dtype().is_floating() ? 0x3F80'0000 : 0;
    for (std::uint32_t& word :
         std::span(reinterpret_cast<std::uint32_t*>(out.data().data()), out.data().nbyte() / 4)) {
      state = state * 1'664'525 + 1'013'904'223;
      word = is_wide ? state >> 9 | exponent : state;
    }
    return std::min(out.nframe(), nframe - out.first_frame());
  });
  chain.blocks.write_file({.filename = path,
                           .nbits = kind.nbit,
                           .compress = kind.compress,
                           .expected_nsample = nframe});
  pipeline.run();
}

// `put` fills in the header of a frame, given its number.
void write_lwa(const fs::path& path, Index frame_nbyte,
               const std::function<void(std::byte*, Index)>& put) {
  std::ofstream file(path, std::ios::binary);
  std::vector<std::byte> frame(frame_nbyte);
  for (Index number = 0; number < plain_file_nbyte / frame_nbyte / 512 * 512; ++number) {
    std::ranges::fill(frame, std::byte{0});
    net::lwa_sync.put(frame.data(), net::lwa_sync_word);
    put(frame.data(), number);
    file.write(reinterpret_cast<const char*>(frame.data()), frame_nbyte);
  }
  if (!file.flush()) detail::fail("{}: cannot write it", path.string());
}

// In pieces that stay in the cache, as a fused chain takes them.
void read_pieces(const FileRecording& recording, const Box& box, const Shape& order,
                 std::byte* buffer) {
  const DType dtype = recording.header().dtype;
  const Index nbyte = nbyte_of(dtype, box.extent);
  if (nbyte <= piece_nbyte)
    return recording.read(box,
                          ArrayView(buffer, dtype, {})
                              .restrided(box.extent, detail::dense_strides(box.extent, order)));
  const auto axis = static_cast<int>(
      *std::ranges::find_if(order, [&](Index each) { return box.extent[each] > 1; }));
  const Index step = std::max<Index>(1, piece_nbyte / (nbyte / box.extent[axis]));
  for (Index first = box.begin[axis]; first < box.end(axis); first += step)
    read_pieces(recording, box.with(axis, first, std::min(step, box.end(axis) - first)), order,
                buffer);
}

// From its opening to its last sample, on one thread.
Measure reading(const fs::path& path) {
  return [=] {
    const Array buffer("u8", {piece_nbyte});
    const double seconds = seconds_taken(1, [&](int /*thread*/) {
      const auto recording = open_files({path});
      const Box all = Box::whole(recording->header().shape(recording->nframe()));
      const Index step = recording->window_nframe() > 0 ? recording->window_nframe() : all.end(0);
      for (Index first = 0; first < all.end(0); first += step) {
        const Range frames{first, std::min(first + step, all.end(0))};
        std::vector<Gap> gaps;
        recording->will_read(frames);
        recording->collect_gaps(frames, gaps);
        read_pieces(*recording, all.with(0, first, frames.size()), recording->storage_order(),
                    buffer.data());
      }
    });
    return static_cast<double>(fs::file_size(path)) / seconds / 1e6;
  };
}

void compare_with_read(const std::string& name, const fs::path& path, double target,
                       const Settings& settings, const Report& report) {
  const Rounds rounds(settings.rounds,
                      {reading(path), [plain = reading_alone(path, 1)] { return 2 * plain(); }});
  report({name, "MB/s", rounds.rate(0), "read()", rounds.rate(1), rounds.ratio(0, 1), target});
}

void compare(const Case& kind, const Settings& settings, const Report& report) {
  const auto python = kind.peer.empty() ? std::nullopt : python_with(kind.peer);
  if (!kind.peer.empty() && !python)
    return log(Severity::notice,
               fmt::format("{} is left out: no Python has {}", kind.name, kind.peer));
  const detail::TemporaryFolder folder(settings.folder);
  const fs::path path = folder / ("samples" + kind.extension);
  write_noise(path, kind);
  if (!python) return compare_with_read(kind.name, path, kind.compress ? 0 : 0.7, settings, report);
  const Rounds rounds(std::min(3, settings.rounds),
                      {reading(path), scripted(*python, "other_readers.py", {path})});
  report({kind.name, "MB/s", rounds.rate(0), kind.peer, rounds.rate(1), rounds.ratio(0, 1), 5});
}

void compare_lwa(const Settings& settings, const Report& report) {
  using Drx = net::DrxFields;
  using Tbn = net::TbnFields;
  const detail::TemporaryFolder folder(settings.folder);
  const fs::path path = folder / "samples.dat";
  write_lwa(path, Drx::header_nbyte + Drx::nsample, [](std::byte* frame, Index number) {
    Drx::beam.put(frame, 1);
    Drx::band.put(frame, 1 + number / 2 % 2);
    Drx::pol.put(frame, number % 2);
    Drx::decimation.put(frame, 10);
    Drx::time_tag.put(frame, number / 4 * 10 * Drx::nsample);
  });
  compare_with_read("LWA DRX", path, 0.7, settings, report);
  write_lwa(path, Tbn::packet_nbyte, [](std::byte* frame, Index number) {
    Tbn::identity.put(frame, 1 + number % 512);
    Tbn::time_tag.put(frame, number / 512 * 1960 * Tbn::nsample);
  });
  compare_with_read("LWA TBN, 256 stands", path, 0.7, settings, report);
}

}  // namespace
}  // namespace readers

void measure_files(const Settings& settings, const Report& report) {
  const std::vector<readers::Case> cases{
      {"GUPPI RAW, 8 bits", ".raw", "ci8", 64, 2},
      {"DADA, 8 bits", ".dada", "ci8", 64, 2},
      {"SIGPROC, 8 bits", ".fil", "u8", 1024, 1},
      {"NumPy, floats", ".npy", "f32", 1024, 1},
      {"WAV, 16 bits", ".wav", "i16", 1, 2},
      {"WAV, 24 bits to 32", ".wav", "i32", 1, 2, 24},
      {"FBH5, floats", ".h5", "f32", 65536, 1},
      {"FBH5, bitshuffle and LZ4", ".h5", "f32", 65536, 1, {}, "", true},
      {"PSRFITS, floats", ".fits", "f32", 1024, 1},
      {"PSRFITS, 8 bits to floats", ".fits", "u8", 1024, 1},
      {"VDIF, 8 bits to floats", ".vdif", "cu8", 4, 2},
      {"VDIF, 4 bits to floats", ".vdif", "cu4", 4, 2, {}, "baseband"},
      {"VDIF, 2 bits to floats", ".vdif", "cu2", 4, 2, {}, "baseband"},
      {"PSRFITS, 2 bits to floats", ".fits", "u2", 1024, 1, {}, "sigpyproc"},
      {"SIGPROC, 4 bits to bytes", ".fil", "u4", 1024, 1, {}, "sigpyproc"},
      {"SIGPROC, 2 bits to bytes", ".fil", "u2", 1024, 1, {}, "sigpyproc"},
      {"SIGPROC, 1 bit to bytes", ".fil", "u1", 1024, 1, {}, "sigpyproc"}};
  readers::compare_lwa(settings, report);
  for (const readers::Case& kind : cases) readers::compare(kind, settings, report);
}

}  // namespace bifrost::bench
