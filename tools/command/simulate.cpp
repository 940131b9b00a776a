#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>
#include <bifrost/tools/command/packets.hpp>
#include <cmath>

namespace bifrost::command {
namespace {

void parse_fields(std::string_view option, std::string_view text, std::size_t nrequired,
                  const std::vector<double*>& fields) {
  std::size_t count = 0;
  for (std::string_view rest = text;;) {
    const auto colon = rest.find(':');
    const auto value = detail::parse_number(rest.substr(0, colon));
    if (!value || count == fields.size()) break;
    *fields[count++] = *value;
    if (colon == std::string_view::npos && count >= nrequired) return;
    rest.remove_prefix(colon == std::string_view::npos ? rest.size() : colon + 1);
  }
  throw UsageError(fmt::format("{} is '{}', but takes {} to {} numbers with colons between them",
                               option, text, nrequired, fields.size()));
}

void add_array(const SimulateArguments& arguments, SimulateOptions& sky) {
  if (!arguments.antennas.empty()) sky.antennas = read_antennas(arguments.antennas);
  if (!arguments.site.empty()) {
    Site& site = sky.site.emplace();
    parse_fields("--site", arguments.site, 2,
                 {&site.latitude_deg, &site.longitude_deg, &site.height_m});
  }
  for (const std::string& text : arguments.sources) {
    RaDec place;
    double power = 1;
    parse_fields("--source", text, 2, {&place.ra_deg, &place.dec_deg, &power});
    sky.sources.push_back({place, power});
  }
  for (const std::string& text : arguments.azel_sources) {
    AzEl place;
    double power = 1;
    parse_fields("--azel-source", text, 2, {&place.azimuth_deg, &place.elevation_deg, &power});
    sky.sources.push_back({place, power});
  }
}

SimulateOptions sky_of(const SimulateArguments& arguments) {
  SimulateOptions sky = arguments.sky;
  add_array(arguments, sky);
  if (sky.centre_mhz > 0 && std::abs(sky.bandwidth_mhz) > 2 * sky.centre_mhz) {
    detail::warn("a band {} MHz wide around {} MHz reaches below 0", sky.bandwidth_mhz,
                 sky.centre_mhz);
  }
  for (const std::string& text : arguments.tones) {
    Tone& tone = sky.tones.emplace_back();
    parse_fields("--tone", text, 1, {&tone.frequency_mhz, &tone.power});
  }
  for (const std::string& text : arguments.pulses) {
    Pulse& pulse = sky.pulses.emplace_back();
    parse_fields("--pulse", text, 2, {&pulse.time_s, &pulse.dm, &pulse.width_s, &pulse.power});
    if (pulse.time_s > sky.duration_s)
      detail::warn("--pulse {} comes after the end, at {} s", text, sky.duration_s);
  }
  for (const std::string& text : arguments.pulsars) {
    Pulse& pulse = sky.pulses.emplace_back();
    parse_fields("--pulsar", text, 2, {&pulse.period_s, &pulse.dm, &pulse.width_s, &pulse.power});
    if (pulse.period_s <= 0)
      throw UsageError(fmt::format("--pulsar is '{}', but needs a positive period", text));
    pulse.time_s = pulse.period_s / 2;
  }
  return sky;
}

std::unique_ptr<Recording> checked_simulation(const SimulateOptions& sky) {
  try {
    return bifrost::simulate(sky);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

// Noise levels that use the range of each width well. With 2 bits, the threshold is 0.98 sigma.
const std::map<Index, double> noise_levels{{2, 2.2086}, {4, 2.5}, {8, 16}, {16, 1024}};

// Steady sources add to the noise, and must not push the sum out of that range.
double noise_level(const SimulateOptions& sky, Index nbit) {
  double power = 1;
  for (const PointSource& source : sky.sources) power += std::max(0.0, source.power);
  return noise_levels.at(nbit) / std::sqrt(power);
}

void add_sample_axis(BlockChainer& chain, const SimulateOptions& sky) {
  if (!sky.antennas.positions.empty()) return;
  chain.blocks.transpose({"time", "fine_time", "freq", "pol"});
  chain.views.merge_axes("time", "fine_time");
}

// What the packets will not say, and a receiver must therefore be told.
TransmitOptions packet_options(const SimulateArguments& arguments, const Header& sky) {
  TransmitOptions options = arguments.packets;
  const Scale band = sky.axis("freq").scale_in("MHz");
  options.sample_rate = (band.step.abs() * 1'000'000).to_double();
  options.first_mhz = band.offset.to_double();
  options.seed = arguments.sky.seed;
  if (!options.speed && !options.packet_rate && !options.to.empty()) options.speed = 1;
  if (options.speed == 0) options.speed.reset();
  return options;
}

void send_voltages(Job& job, const SimulateArguments& arguments) {
  SimulateOptions sky = sky_of(arguments);
  SimulateOptions empty_sky = sky;
  empty_sky.sources.clear();
  const TransmitOptions options =
      packet_options(arguments, checked_simulation(empty_sky)->header());
  const std::optional<DType> carried = packet_format(options, false)->dtype();
  if (carried && (!carried->is_complex() || carried->is_unsigned()))
    throw UsageError(fmt::format("{} carries {}, but the simulation sends complex voltages",
                                 options.format, carried->name()));
  const Index nbit = carried ? carried->component_nbit() : arguments.nbits.value_or(8);
  const bool is_floating = carried && carried->is_floating();
  if (arguments.nbits.value_or(nbit) != nbit ||
      (!is_floating && (nbit == 2 || !noise_levels.contains(nbit)))) {
    throw UsageError(carried ? fmt::format("{} carries {}, but the simulation has 4, 8 or 16 bits, "
                                           "as --nbits says, or floats",
                                           options.format, carried->name())
                             : fmt::format("--nbits is {}, but packets have 4, 8 or 16", nbit));
  }
  if (!is_floating) sky.noise_rms = noise_level(sky, nbit);

  BlockChainer chain(job.pipeline());
  chain.blocks.read_recording(checked_simulation(sky));
  chain.blocks.quantize(carried.value_or(DType("ci8").with_nbit(static_cast<int>(nbit))));
  add_sample_axis(chain, sky);
  // A pulse takes longer to make than noise, so the simulation runs ahead.
  chain.blocks.transmit(options,
                        {.name = "transmit", .buffer_nbyte = options.to.empty() ? 0 : 32 << 20});
  job.pipeline().shutdown_on_signals();
  job.run([&] { return job.progress(); });

  Value::Map summary = job.pipeline().status().blocks.back().counters;
  summary.insert(
      {{"sample_rate_hz", *options.sample_rate}, {"first_chan_mhz", *options.first_mhz}});
  if (arguments.run.json) return fmt::print("{}\n", Value(summary).to_json(2));
  fmt::print("Sent {} packets ({}), and left out {}\n", summary["packets_sent"].as_integer(),
             detail::format_bytes(summary["bytes_sent"].as_integer()),
             summary["packets_dropped"].as_integer());
  fmt::print("To capture them: --format {} --nsrc {} --sample-rate {} --first-mhz {}\n",
             detail::printable(options.format), summary["nsrc"].as_integer(), *options.sample_rate,
             *options.first_mhz);
}

void record_voltages(Job& job, const SimulateArguments& arguments, bool as_guppi) {
  const Index nbit = arguments.nbits.value_or(8);
  if (!noise_levels.contains(nbit) || (nbit == 2 && !as_guppi)) {
    throw UsageError(
        fmt::format("--nbits is {}, but voltages have 4, 8 or 16, or 2 in a .raw file", nbit));
  }
  SimulateOptions sky = sky_of(arguments);
  if (as_guppi && !arguments.antennas.empty())
    throw UsageError("an array's voltages go to a .dada, .bf or .npy file, or to packets");
  sky.noise_rms = noise_level(sky, nbit);
  BlockChainer chain(job.pipeline());
  chain.blocks.read_recording(checked_simulation(sky));
  if (nbit > 2) chain.blocks.quantize(DType("ci8").with_nbit(static_cast<int>(nbit)));
  WriteOptions options{.filename = arguments.output};
  Index frame_nbyte =
      sky.nchan * sky.npol * 2 * std::max<Index>(1, std::ssize(sky.antennas.positions));
  if (as_guppi) {
    options.nbits = nbit;
    options.block_nsample = sky.frame_nsample;
    options.blocks_per_file = arguments.blocks_per_file;
    frame_nbyte *= sky.frame_nsample;
  } else {
    add_sample_axis(chain, sky);
  }
  job.write(chain, options, frame_nbyte);
}

void record_powers(Job& job, const SimulateArguments& arguments) {
  const Index nbit = arguments.nbits.value_or(32);
  if (nbit != 8 && nbit != 16 && nbit != 32) {
    throw UsageError(fmt::format("--nbits is {}, but powers have 8, 16 or 32", nbit));
  }
  SimulateOptions sky = sky_of(arguments);
  sky.voltages = false;
  const double nsample =
      arguments.tsamp_s * std::abs(sky.bandwidth_mhz) * 1e6 / static_cast<double>(sky.nchan);
  sky.frame_nsample = nsample >= 1 ? std::llround(std::min(nsample, 1e15)) : 1;
  BlockChainer chain(job.pipeline());
  chain.blocks.read_recording(checked_simulation(sky));
  // The noise sits a quarter of the way up the range.
  if (nbit < 32) chain.blocks.quantize(nbit == 8 ? "u8" : "u16", nbit == 8 ? 64 : 16384);
  job.write(chain, {.filename = arguments.output}, sky.nchan * nbit / 8);
}

}  // namespace

void simulate(const SimulateArguments& arguments) {
  const TransmitOptions& packets = arguments.packets;
  if (packets.to.empty() == arguments.output.empty()) throw UsageError("give either -o or --send");
  if (!packets.format.empty() || !packets.to.empty()) {
    SimulateArguments sent = arguments;
    sent.packets.file = arguments.output;
    if (packets.format.empty()) sent.packets.format = "spead";
    Job job(arguments.run);
    return send_voltages(job, sent);
  }
  if (packets.loss > 0 || packets.reorder > 0 || packets.speed || packets.packet_rate ||
      packets.nsrc)
    throw UsageError("the options for packets need --send or --format");
  const std::string extension = extension_of(arguments.output);
  if (extension == ".wav")
    throw UsageError("a simulation goes to a .raw, .dada, .bf, .npy, .fil, .tim or .png file");
  if (arguments.blocks_per_file && extension != ".raw")
    throw UsageError("--blocks-per-file is for .raw files");
  if (extension == ".tim" && arguments.sky.nchan > 1)
    throw UsageError("a .tim file needs --nchan 1");
  Job job(arguments.run);
  if (extension != ".fil" && extension != ".tim" && extension != ".png") {
    record_voltages(job, arguments, extension == ".raw");
  } else {
    record_powers(job, arguments);
  }
  job.run();
}

}  // namespace bifrost::command
