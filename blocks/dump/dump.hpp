#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <functional>
#include <future>

namespace bifrost {

/// Times are Unix seconds, on the scale of the stream's frame axis.
struct DumpRequest {
  /// Without it, the range ends with the newest frame.
  std::optional<Rational> start{};
  Rational duration_s{};
  /// In place of a range: all of the latest sequence of this name.
  std::string sequence{};
  /// Whether to wait for such a sequence if there is none yet.
  bool await_sequence = false;

  /// In pc cm^-3. The range then holds at `ref_freq_mhz`, by default the centre of the highest
  /// channel, and is widened to cover the sweep from one edge of the band to the other.
  double dm = 0;
  std::optional<double> ref_freq_mhz{};

  /// What the files are called; by default after the start time. They stay in the dump's folder.
  std::string name{};
  /// Anything else for the record, such as the candidate behind the request.
  Value::Map notes{};

  Value::Map to_map() const;
  static DumpRequest from_map(const Value::Map& map);
};

struct DumpAnswer {
  enum class Outcome : std::uint8_t {
    /// Every frame of the range is on disk.
    complete,
    /// Some are, and `missing` has the rest.
    partial,
    /// None is.
    gone,
    /// Writing went wrong. `error` says how.
    failed,
    /// The request made no sense, or too many were waiting. `error` says which.
    refused,
  };

  /// One for each sequence in the range.
  struct File {
    std::string path{};
    std::string sequence{};
    Rational start{};
    Rational end{};
    Index nframe = 0;
    /// The share of its samples that are zeros standing for lost ones. PATH.gaps.csv lists them.
    double invalid_share = 0;
  };

  struct Missing {
    Rational start{};
    Rational end{};
    /// "expired", "buffer full", "overrun", "not in the stream", "stream ended", "stream stalled"
    /// or "not written".
    std::string reason{};
  };

  Outcome outcome = Outcome::refused;
  std::string error{};
  /// The range, with any sweep.
  Rational start{};
  Rational end{};
  std::vector<File> files{};
  std::vector<Missing> missing{};
  /// A JSON file with the request and this answer. Empty if none could be written.
  std::string record{};

  Value::Map to_map() const;
};

std::string_view to_string(DumpAnswer::Outcome outcome);

struct DumpOptions {
  /// The folder, which is made if need be.
  std::string path = ".";
  /// How much of the past to keep. A stream without times needs `nframe` instead.
  double seconds = 10;
  std::optional<Index> nframe{};
  /// "dada", "serialize", "guppi", "sigproc", "npy", "wav" or "waterfall".
  std::string format = "dada";
  /// Room for what is waiting for the disk, as a multiple of that for the past.
  double spare = 1;
  /// When that room is full, hold the stream back rather than leave frames out: for files.
  bool hold_back = false;
  /// Whether `bifrost trigger` can reach it.
  bool listen = true;
  /// How long a request for a range waits while no frame comes, unless `hold_back` is set.
  double timeout_s = 30;
};

/// Keeps the recent past of a stream in host memory, and writes parts of it on request. It takes
/// requests from any thread, from when it is made, and answers each exactly once.
class Dump : public SinkBlock {
 public:
  using Reply = std::function<void(const DumpAnswer&)>;

  /// Returns at once. `reply` may be empty, and is called on any thread.
  virtual void request(DumpRequest request, Reply reply) = 0;
  std::future<DumpAnswer> request(DumpRequest request);
};

std::unique_ptr<Dump> dump_block(const DumpOptions& options);

}  // namespace bifrost
