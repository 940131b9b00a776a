#pragma once

#include <bifrost/bifrost.hpp>
#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/blocks/net/net.hpp>
#include <stdexcept>

// One function for each subcommand, with its arguments.
namespace bifrost::command {

/// Arguments that are wrong whatever the files hold. The exit code is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct InputArguments {
  std::vector<std::string> files;
  ReadOptions read;
  /// Each as AXIS=INDEX or AXIS=FIRST:END.
  std::vector<std::string> selections;
  std::string thread_axis;
};

/// How voltages become spectra. What is left out is chosen to suit.
struct Resolution {
  std::optional<Index> nfft;
  std::optional<Index> nint;
};

struct RunArguments {
  int nthread = 0;
  std::string device;
  std::optional<int> gpu;
  bool no_fuse = false;
  Index memory_limit = 0;
  bool json = false;
  std::optional<std::string> serve;
  std::string name = "pipeline";
};

void info(const InputArguments& input, bool json);

struct ConvertArguments {
  InputArguments input;
  RunArguments run;
  WriteOptions write;
  Index start_sample = 0;
  std::optional<Index> nsample;
  std::string channels;
};
void convert(const ConvertArguments& arguments);

struct SpectrometerArguments {
  InputArguments input;
  RunArguments run;
  std::vector<std::string> outputs;
  std::vector<Index> nfft;
  std::vector<Index> nint;
  std::vector<std::string> pol{"I"};
  std::vector<Index> taps{1};
};
void spectrometer(const SpectrometerArguments& arguments);

struct SearchArguments {
  InputArguments input;
  RunArguments run;
  Resolution resolution;
  CleanOptions clean;
  SearchOptions search;
};
void search(const SearchArguments& arguments);

struct FoldArguments {
  InputArguments input;
  RunArguments run;
  Resolution resolution;
  bool cleans = false;
  CleanOptions clean;
  FoldOptions fold;
};
void fold(const FoldArguments& arguments);

struct DasArguments {
  RunArguments run;
  std::string system;
  das::Options options;
  std::vector<std::string> plugins;
  bool checks = false;
  bool lists_commands = false;
};
void run_das(const DasArguments& arguments);

struct SimulateArguments {
  RunArguments run;
  std::string output;
  SimulateOptions sky;
  std::optional<Index> nbits;
  double tsamp_s = 2.56e-4;
  std::optional<Index> blocks_per_file;
  std::vector<std::string> tones;
  std::vector<std::string> pulses;
  std::vector<std::string> pulsars;
  std::string antennas;
  std::string site;
  std::vector<std::string> sources;
  std::vector<std::string> azel_sources;
  /// Used if it has a format.
  TransmitOptions packets;
};
void simulate(const SimulateArguments& arguments);

struct CaptureArguments {
  RunArguments run;
  CaptureOptions packets;
  std::string output;
  std::string stats;
  Index buffer_nbyte = Index{128} << 20;
  bool no_gro = false;
  /// Used if it has a path.
  DumpOptions dump{.path = ""};
};
void capture(const CaptureArguments& arguments);

/// A pipeline file, with what the command line adds to it.
struct FileArguments {
  std::string path;
  std::vector<std::string> settings;
  std::vector<std::string> plugins;
  /// So many ranks of a job within this process. 0 leaves that to a launcher.
  int nrank = 0;
};

struct RunFileArguments {
  FileArguments file;
  RunArguments run;
  bool check = false;
  bool listen = false;
};
void run_file(const RunFileArguments& arguments);

struct TriggerArguments {
  int pid = 0;
  std::string block;
  std::string start;
  std::string mjd;
  std::optional<double> duration_s;
  std::optional<double> last_s;
  DumpRequest request;
  std::vector<std::string> notes;
  bool no_wait = false;
  bool json = false;
};
void trigger(const TriggerArguments& arguments);

struct BlocksArguments {
  std::vector<std::string> names;
  bool json = false;
  bool markdown = false;
  std::vector<std::string> plugins;
};
void blocks(const BlocksArguments& arguments);

struct DoctorArguments {
  bool clear_cache = false;
  bool json = false;
};
void doctor(const DoctorArguments& arguments);

struct BenchArguments {
  int nthread = 0;
  int rounds = 5;
  Index nblock = 8;
  Index gpu_mib = 512;
  std::string folder;
  std::vector<std::string> only;
  /// What a benchmark has another process do.
  std::string part;
  bool json = false;
};
void bench(const BenchArguments& arguments);
std::vector<std::string> bench_groups();

}  // namespace bifrost::command
