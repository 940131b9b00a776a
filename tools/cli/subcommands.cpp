#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/tools/cli/options.hpp>

namespace bifrost::command {
namespace {

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::string& example) {
  return *app.add_subcommand(name, summary)->footer("Example:\n  bifrost " + name + " " + example);
}

void add_inputs(CLI::App& app, InputArguments& input) {
  app.add_option("files", input.files, "Input files; several must continue one another in time")
      ->required()
      ->type_name("FILE");
  const std::string usual_group = app.option_defaults()->get_group();
  app.option_defaults()->group("Input");
  ReadOptions& read = input.read;
  app.add_option("--sample-rate", read.sample_rate, "For files that do not state theirs")
      ->check(positive_number())
      ->type_name("HZ");
  app.add_option("--first-mhz", read.first_mhz, "Likewise: the centre of the first channel")
      ->check(finite_number())
      ->type_name("MHZ");
  app.add_option("--step-mhz", read.step_mhz,
                 "And the step to the next; negative for a lower sideband")
      ->check(finite_number())
      ->type_name("MHZ");
  app.add_option("--start-utc", read.start_utc, "And the time of the first sample")
      ->type_name("TIME");
  app.add_option("--select", input.selections,
                 "Keep a part of an axis, such as pol=0 or thread=2:4")
      ->type_name("AXIS=RANGE")
      ->allow_extra_args(false);
  app.add_option("--thread-axis", input.thread_axis,
                 "For VDIF: what its threads are; by default pol if there are two")
      ->check(CLI::IsMember({"pol", "freq"}));
  app.add_option("--order", read.order,
                 "For DADA: the axes from the slowest, such as TFP or TAFT256P")
      ->type_name("ORDER");
  app.add_option("--binary", read.binary,
                 "For bare samples: their type and axes, such as ci8,freq=64,pol=2")
      ->type_name("LAYOUT");
  if (app.get_name() != "info")
    add_seconds(app, "--follow", read.follow,
                "Read on as the last file grows, until it has not for so long");
  app.option_defaults()->group(usual_group);
}

void add_resolution(CLI::App& app, Resolution& resolution) {
  add_count(app, "--nfft", resolution.nfft, "For voltages: samples per transform");
  add_count(app, "--nint", resolution.nint, "For voltages: spectra per sum");
}

void add_run_options(CLI::App& app, RunArguments& run) {
  add_count(app, "--threads", run.nthread, "Worker threads; by default one per core", 1, 4096);
  app.add_option("--device", run.device, "Where to work; by default on a GPU if there is one")
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  add_count(app, "--gpu", run.gpu, "Work on this GPU, counted from 0", 0, 1023);
  add_size(app, "--memory-limit", run.memory_limit,
           "Refuse to start if buffers need more, such as 500M");
  app.add_flag("--no-fuse", run.no_fuse, "Give every block its own thread and ring");
  app.add_option(
         "--serve", run.serve,
         "Serve the page, the metrics and control there; a bare port is on loopback, and 0 is any")
      ->type_name("[HOST:]PORT");
  app.add_flag("--json", run.json, "Print the summary as JSON");
  run.name = app.get_name();
}

void add_info(CLI::App& app) {
  CLI::App& command = add_command(app, "info", "Describe a file", "scan.0000.raw --json");
  const auto input = std::make_shared<InputArguments>();
  add_inputs(command, *input);
  const CLI::Option* json = command.add_flag("--json")->description("Print one JSON object");
  command.callback([input, json] { info(*input, json->count() > 0); });
}

void add_convert(CLI::App& app) {
  CLI::App& command =
      add_command(app, "convert", "Copy samples to another format, or draw them",
                  "burst.fil -o burst.npy --start-sample 1400 --nsample 1024 --channels 0:256");
  const auto arguments = std::make_shared<ConvertArguments>();
  add_inputs(command, arguments->input);
  command
      .add_option(
          "-o,--output", arguments->write.filename,
          "A .raw, .vdif, .dada, .bf, .fil, .tim, .fits, .h5, .wav, .npy, .bin or .png file")
      ->required()
      ->type_name("FILE");
  add_count(command, "--start-sample", arguments->start_sample, "The first sample to keep, from 0",
            0);
  add_count(command, "--nsample", arguments->nsample, "How many samples to keep");
  command
      .add_option("--channels", arguments->channels,
                  "The channels to keep, from 0; END is left out")
      ->type_name("FIRST:END");
  add_count(command, "--nbits", arguments->write.nbits,
            "Bits per stored component; every value must fit", 1, 64);
  command
      .add_option("--scale", arguments->write.scale,
                  "Multiply by this, then round and clip to what is stored")
      ->check(finite_number())
      ->type_name("FACTOR");
  command.add_flag("--compress", arguments->write.compress, "For .h5: use bitshuffle and LZ4");
  command.add_option("--out-order", arguments->write.order, "For .dada; by default TPF")
      ->transform(CLI::IsMember({"TFP", "TPF"}, CLI::ignore_case));
  add_run_options(command, arguments->run);
  command.callback([arguments] { convert(*arguments); });
}

void add_spectrometer(CLI::App& app) {
  CLI::App& command =
      add_command(app, "spectrometer", "Turn voltages into power spectra",
                  "scan.*.raw -o scan.fil --nfft 1048576,8,1024 --nint 51,128,3072");
  const auto arguments = std::make_shared<SpectrometerArguments>();
  add_inputs(command, arguments->input);
  command
      .add_option("-o,--output", arguments->outputs,
                  "A .fil, .fits, .h5, .npy or .png file. Several products go to NAME.0000.fil and "
                  "so on, unless "
                  "each has its own -o")
      ->required()
      ->allow_extra_args(false)
      ->type_name("FILE");
  const auto as_list = [](CLI::Option* option) {
    return option->delimiter(',')->allow_extra_args(false);
  };
  as_list(add_count(command, "--nfft", arguments->nfft,
                    "Samples per transform; a list makes several products"))
      ->required();
  as_list(add_count(command, "--nint", arguments->nint, "Spectra per sum; one, or one per product"))
      ->required();
  as_list(add_count(
      command, "--taps", arguments->taps,
      "Make it a polyphase filter bank of so many taps; by default 1, a plain transform", 1, 1024));
  as_list(command.add_option("--pol", arguments->pol, "The products to keep; by default I"))
      ->transform(CLI::IsMember({"I", "IQUV", "coherence"}, CLI::ignore_case));
  add_run_options(command, arguments->run);
  command.callback([arguments] { spectrometer(*arguments); });
}

void add_masks(CLI::App& command, CleanOptions& clean) {
  const auto as_list = [](CLI::Option* option) { return option->type_name("LIST")->join(','); };
  as_list(command.add_option("--mask-channels", clean.mask_channels,
                             "Leave these out, such as 0:16,37; an end is not among them"));
  as_list(command.add_option("--mask-mhz", clean.mask_mhz,
                             "The same by frequency, such as 1200:1210.5"));
}

void add_search(CLI::App& app) {
  CLI::App& command = add_command(app, "search", "Find dispersed pulses in spectra or voltages",
                                  "burst.fil -o found --max-dm 1000 --min-snr 8");
  const auto arguments = std::make_shared<SearchArguments>();
  SearchOptions& options = arguments->search;
  add_inputs(command, arguments->input);
  command.add_option("-o,--output", options.path, "A folder for candidates.csv and the pictures")
      ->required()
      ->type_name("DIR");
  command.add_option("--max-dm", options.max_dm, "In pc/cm^3")->required()->type_name("DM");
  command.add_option("--min-snr", options.min_snr, "The threshold; at least 4")
      ->type_name("S")
      ->capture_default_str();
  add_seconds(command, "--max-width", options.max_width_s,
              "By default 64 ms, but from 32 to 2048 samples");
  add_count(command, "--max-delay", options.max_delay,
            "Halve the time resolution beyond a sweep of so many samples", 16, 1 << 16);
  add_seconds(command, "--from", options.from_s,
              "List only pulses from this time in the data, and read only what that needs");
  add_seconds(command, "--to", options.to_s, "And before this one");
  command.add_flag("--keep-interference", options.keep_interference,
                   "List even the events that do not look dispersed");
  command.add_flag("!--no-pictures", options.pictures, "Write only the list");
  add_resolution(command, arguments->resolution);
  add_run_options(command, arguments->run);
  command.option_defaults()->group("Cleaning");
  add_masks(command, arguments->clean);
  command
      .add_option("--mask-sigma", arguments->clean.mask_sigma,
                  "Mask channels that stay this unlike their neighbours; 0 for none")
      ->type_name("S")
      ->capture_default_str();
  add_seconds(command, "--baseline", arguments->clean.baseline_s, "The span of the running medians")
      ->capture_default_str();
  command.add_flag("!--no-zero-dm", arguments->clean.zero_dm, "Keep undispersed pulses");
  command.callback([arguments] { search(*arguments); });
}

void add_fold(CLI::App& app) {
  CLI::App& command =
      add_command(app, "fold", "Fold spectra, a time series or voltages at a pulsar's period",
                  "pulsar.fil -o profile.png --period 0.163712 --dm 112.4 --nbin 128");
  const auto arguments = std::make_shared<FoldArguments>();
  FoldOptions& options = arguments->fold;
  add_inputs(command, arguments->input);
  command
      .add_option("-o,--output", options.outputs,
                  "The profile as .png, .json or .csv, a folder for all three, or the "
                  "sub-integrations as .npy or .bf; it may be repeated")
      ->required()
      ->allow_extra_args(false)
      ->type_name("OUT");
  CLI::Option* period =
      add_seconds(command, "--period", options.period_s, "As the telescope sees it");
  command.add_option("--pdot", options.pdot, "Its rate of change")->type_name("S/S")->needs(period);
  command
      .add_option("--epoch", options.epoch,
                  "When it holds and the phase is 0, as UTC or an MJD; by default the first sample")
      ->type_name("TIME")
      ->needs(period);
  command.add_option("--polyco", options.polyco, "TEMPO's polycos, in place of those")
      ->type_name("FILE")
      ->excludes(period);
  command.add_option("--dm", options.dm, "In pc/cm^3; voltages are dedispersed coherently")
      ->type_name("DM");
  add_count(command, "--nbin", options.nbin, "By default up to 1024, each at least a sample wide",
            2, 1 << 16);
  add_seconds(command, "--subint", options.subint_s, "The length of a sub-integration")
      ->capture_default_str();
  command.add_flag("!--no-refine", options.refine, "Keep the period as it is given");
  add_resolution(command, arguments->resolution);
  add_run_options(command, arguments->run);
  command.option_defaults()->group("Cleaning");
  command.add_flag("--clean", arguments->cleans,
                   "Weigh channels alike, and leave out bad ones and padding");
  add_masks(command, arguments->clean);
  command.callback([arguments] { fold(*arguments); });
}

void add_das(CLI::App& app) {
  CLI::App& command = add_command(app, "das", "Run one of distpy's graphs over fibre-sensing data",
                                  "system.json --follow 600");
  const auto arguments = std::make_shared<DasArguments>();
  command.add_option("system", arguments->system, "distpy's system configuration")
      ->type_name("SYSTEM.json");
  command.add_flag("--distpy-compat", arguments->options.distpy_compat,
                   "Give distpy's band level and down_wave, in place of the right ones");
  add_seconds(command, "--follow", arguments->options.follow,
              "Wait for new files, until none has come for so long");
  command.add_flag("--double", arguments->options.double_precision,
                   "Work in double precision throughout");
  command.add_option("--plugin", arguments->plugins, "Load commands from a shared library")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_flag("--check", arguments->checks, "Only check the graph against the input");
  command.add_flag("--commands", arguments->lists_commands, "Print the reference of the commands");
  add_run_options(command, arguments->run);
  command.callback([arguments] { run_das(*arguments); });
}

void add_packet_output(CLI::App& command, TransmitOptions& packets) {
  command.option_defaults()->group("As packets");
  command
      .add_option("--send", packets.to, "Send voltages there; several addresses share the sources")
      ->type_name("HOST:PORT");
  command
      .add_option("--format", packets.format,
                  "By default spead. With -o, the packets go to that file")
      ->type_name("NAME");
  add_count(command, "--nsrc", packets.nsrc, "Into how many packets each sequence number is cut");
  CLI::Option* speed = command
                           .add_option("--speed", packets.speed,
                                       "A multiple of real time; by default 1, and 0 for no pacing")
                           ->check(CLI::NonNegativeNumber.description(""))
                           ->type_name("FACTOR");
  command.add_option("--packet-rate", packets.packet_rate, "Packets a second, in place of that")
      ->check(positive_number())
      ->type_name("RATE")
      ->excludes(speed);
  command.add_option("--loss", packets.loss, "The share of packets to leave out")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("SHARE");
  add_count(command, "--reorder", packets.reorder, "By how many others a packet may be overtaken",
            0, 1 << 16);
  command.add_option("--interface", packets.interface, "Where multicast packets leave")
      ->type_name("NAME");
}

void add_simulate(CLI::App& app) {
  CLI::App& command = add_command(
      app, "simulate", "Record a made-up sky: noise, tones, pulses, pulsars and sources",
      "-o sky.raw --duration 2 --tone 1402.3:0.05 --pulse 0.5:1000:0.004:2");
  const auto arguments = std::make_shared<SimulateArguments>();
  SimulateOptions& sky = arguments->sky;
  command
      .add_option("-o,--output", arguments->output,
                  "Voltages as .raw, .dada, .bf or .npy, or powers as .fil, .tim or .png")
      ->type_name("FILE");
  add_count(command, "--nchan", sky.nchan, "Channels")->capture_default_str();
  add_count(command, "--npol", sky.npol, "Polarisations", 1, 2)->capture_default_str();
  command.add_option("--centre", sky.centre_mhz, "The middle of the band")
      ->type_name("MHZ")
      ->capture_default_str();
  command.add_option("--bandwidth", sky.bandwidth_mhz, "Negative for a descending band")
      ->type_name("MHZ")
      ->capture_default_str();
  command.add_option("--duration", sky.duration_s, "Rounded up to whole blocks or samples")
      ->check(positive_number())
      ->type_name("SECONDS")
      ->capture_default_str();
  command.add_option("--start", sky.start_utc, "The time of the first sample")
      ->type_name("UTC")
      ->capture_default_str();
  add_count(command, "--nbits", arguments->nbits,
            "2, 4, 8 (default) or 16 for voltages; 8, 16 or 32 (default) for powers", 1, 32);
  add_count(command, "--block-samples", sky.frame_nsample,
            "Voltages: samples per channel in a block")
      ->capture_default_str();
  add_count(command, "--blocks-per-file", arguments->blocks_per_file,
            "Voltages: write NAME.0000.raw and so on");
  command
      .add_option("--tsamp", arguments->tsamp_s,
                  "Powers: the sample time, rounded to whole voltage samples")
      ->check(positive_number())
      ->type_name("SECONDS")
      ->capture_default_str();
  command
      .add_option("--tone", arguments->tones,
                  "A tone; its power is relative to one channel's noise")
      ->type_name("MHZ[:POWER]");
  command
      .add_option("--pulse", arguments->pulses,
                  "A burst; TIME is at the highest channel, in seconds like WIDTH")
      ->type_name("TIME:DM[:WIDTH[:POWER]]");
  command.add_option("--pulsar", arguments->pulsars, "Pulses, the first of them half a period in")
      ->type_name("PERIOD:DM[:WIDTH[:POWER]]");
  command
      .add_option("--antennas", arguments->antennas,
                  "Make it an array, from a table of their positions")
      ->type_name("FILE");
  command.add_option("--site", arguments->site, "Where the array stands, in degrees and metres")
      ->type_name("LAT:LON[:HEIGHT]");
  command.add_option("--source", arguments->sources, "A point source, in degrees of the ICRS")
      ->type_name("RA:DEC[:POWER]");
  command
      .add_option("--azel-source", arguments->azel_sources,
                  "One that stands still; azimuth runs from north through east")
      ->type_name("AZ:EL[:POWER]");
  add_count(command, "--seed", sky.seed, "The same seed gives the same samples", 0)
      ->capture_default_str();
  add_run_options(command, arguments->run);
  add_packet_output(command, arguments->packets);
  command.callback([arguments] { simulate(*arguments); });
}

void add_packet_input(CLI::App& command, CaptureOptions& packets) {
  CLI::App& from = *command.add_option_group("Where from")->require_option(1);
  from.add_option("--listen", packets.listen, "UDP addresses; a multicast group is joined")
      ->type_name("HOST:PORT");
  from.add_option("--pcap", packets.pcap, "A pcap or pcapng recording")->type_name("FILE");
  from.add_option("--sniff", packets.sniff, "A network interface, through libpcap")
      ->type_name("NAME");
  from.add_option("--packets", packets.files, "Files of packets laid end to end")
      ->type_name("FILE");

  command.option_defaults()->group("What the packets do not say");
  add_count(command, "--src0", packets.src0, "The number of the first source", 0);
  command.add_option("--sample-rate", packets.sample_rate, "Of one channel")
      ->check(positive_number())
      ->type_name("HZ");
  command.add_option("--epoch", packets.epoch_utc, "The time of count 0; by default 1970")
      ->type_name("UTC");
  command.add_option("--first-mhz", packets.first_mhz, "The centre of channel 0")->type_name("MHZ");

  command.option_defaults()->group("Receiving");
  add_count(command, "--window", packets.window,
            "How many sequence numbers a packet may lag; by default up to 256", 1, 1 << 24);
  add_count(command, "--max-gap", packets.max_gap,
            "The longest jump to fill with zeros, in sequence numbers; by default 1 s", 0,
            Index{1} << 40);
  add_count(command, "--port", packets.ports,
            "For libpcap: the destination ports; by default all that carry the format", 0, 65'535);
  command.add_option("--filter", packets.filter, "For libpcap: a filter in its language")
      ->type_name("TEXT");
  command.add_option("--interface", packets.interface, "Where to join multicast groups")
      ->type_name("NAME");
  add_size(command, "--socket-buffer", packets.socket_nbyte,
           "What each socket asks of the kernel; by default 256M");
}

void add_capture(CLI::App& app) {
  CLI::App& command =
      add_command(app, "capture", "Record packets, or keep them for triggered dumps",
                  "--format chips --listen 10.0.0.2:4015 --nsrc 16 -o sky.dada --idle-timeout 5");
  const auto arguments = std::make_shared<CaptureArguments>();
  command
      .add_option("--format", arguments->packets.format,
                  "A YAML file, or " + detail::join(detail::net::format_names()))
      ->required()
      ->type_name("NAME");
  add_count(command, "--nsrc", arguments->packets.nsrc,
            "How many packets share one sequence number")
      ->capture_default_str();
  command
      .add_option("-o,--output", arguments->output,
                  "A .dada, .bf or .npy file, or any other that can hold the stream")
      ->type_name("FILE");
  add_seconds(command, "--idle-timeout", arguments->packets.idle_timeout_s,
              "End after so long without a packet, once one has come");
  command.add_option("--stats", arguments->stats, "Write the counters there at the end")
      ->type_name("FILE.json");
  add_run_options(command, arguments->run);
  add_packet_input(command, arguments->packets);
  add_size(command, "--buffer", arguments->buffer_nbyte,
           "What may wait in memory for the disk; by default 128M");
  command.add_flag("--no-gro", arguments->no_gro, "Take packets from the kernel one by one");

  command.option_defaults()->group("Dumps");
  CLI::Option* folder = command
                            .add_option("--dump-to", arguments->dump.path,
                                        "Answer `bifrost trigger` with files there")
                            ->type_name("DIR");
  add_seconds(command, "--keep", arguments->dump.seconds, "How much of the past to keep")
      ->capture_default_str()
      ->needs(folder);
  add_seconds(command, "--dump-timeout", arguments->dump.timeout_s,
              "How long a trigger waits while the stream stands still")
      ->capture_default_str()
      ->needs(folder);
  command.add_option("--dump-format", arguments->dump.format, "By default dada")
      ->transform(CLI::IsMember(
          {"dada", "serialize", "guppi", "vdif", "sigproc", "psrfits", "fbh5", "npy", "wav"},
          CLI::ignore_case))
      ->needs(folder);
  command.callback([arguments] { capture(*arguments); });
}

void add_run(CLI::App& app) {
  CLI::App& command = add_command(app, "run", "Run a pipeline from a YAML file",
                                  "spectrometer.yaml --set input=scan.raw --set nfft=4096 --check");
  const auto arguments = std::make_shared<RunFileArguments>();
  command.add_option("pipeline", arguments->file.path, "The file")->required()->type_name("FILE");
  add_settings(command, arguments->file);
  CLI::Option* check =
      command.add_flag("--check", arguments->check,
                       "Print each ring's header and the memory needed, and do not run");
  command
      .add_flag("--listen", arguments->listen,
                "With that, let live sources wait for data that give them a header")
      ->needs(check);
  add_run_options(command, arguments->run);
  command.callback([arguments] { run_file(*arguments); });
}

void add_trigger(CLI::App& app) {
  CLI::App& command =
      add_command(app, "trigger", "Ask a running pipeline to dump a time range",
                  "4711 --start 2026-01-31T12:00:00.25 --duration 0.1 --dm 475 --name burst");
  const auto arguments = std::make_shared<TriggerArguments>();
  DumpRequest& request = arguments->request;
  add_count(command, "pid", arguments->pid, "The process, which must be your own", 1, 1 << 30)
      ->required();
  CLI::Option* start = command
                           .add_option("--start", arguments->start,
                                       "As UTC or in Unix seconds; it may be in the future")
                           ->type_name("TIME");
  CLI::Option* mjd = command.add_option("--mjd", arguments->mjd, "The start, in place of that")
                         ->type_name("DAYS")
                         ->excludes(start);
  add_seconds(command, "--duration", arguments->duration_s, "From the start");
  CLI::Option* last =
      add_seconds(command, "--last", arguments->last_s, "In place of those: up to the newest frame")
          ->excludes(start)
          ->excludes(mjd);
  CLI::Option* sequence =
      command.add_option("--sequence", request.sequence, "Or all of the sequence of this name")
          ->type_name("NAME")
          ->excludes(start)
          ->excludes(mjd)
          ->excludes(last);
  CLI::Option* dm =
      command.add_option("--dm", request.dm, "Widen the range to a pulse's sweep across the band")
          ->check(CLI::Range(-1e6, 1e6).description(""))
          ->type_name("DM")
          ->excludes(sequence);
  command
      .add_option("--ref-freq", request.ref_freq_mhz,
                  "Where the range holds; by default the highest channel")
      ->check(positive_number())
      ->type_name("MHZ")
      ->needs(dm);
  command.add_option("--name", request.name, "For the files; by default after the start")
      ->type_name("NAME");
  command.add_option("--note", arguments->notes, "Anything else for the record")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--block", arguments->block, "Only the dump block of this name")
      ->type_name("NAME");
  CLI::Option* json = command.add_flag("--json", arguments->json, "Print a list of the answers");
  command
      .add_flag("--no-wait", arguments->no_wait, "Leave the answer to the record beside the dump")
      ->excludes(json);
  command.callback([arguments] { trigger(*arguments); });
}

void add_blocks(CLI::App& app) {
  CLI::App& command =
      add_command(app, "blocks", "List the blocks and views, with their parameters", "fft detect");
  const auto arguments = std::make_shared<BlocksArguments>();
  command.add_option("names", arguments->names, "Show only these")->type_name("NAME");
  CLI::Option* json = command.add_flag("--json", arguments->json, "Print JSON");
  command.add_flag("--markdown", arguments->markdown, "Print the reference page")->excludes(json);
  command.add_option("--plugin", arguments->plugins, "Load blocks from a shared library")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.callback([arguments] { blocks(*arguments); });
}

void add_doctor(CLI::App& app) {
  CLI::App& command =
      add_command(app, "doctor", "Check this host, and its GPUs against its CPU", "--json");
  const auto arguments = std::make_shared<DoctorArguments>();
  command.add_flag("--clear-cache", arguments->clear_cache,
                   "First remove the compiled kernels from disk");
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { doctor(*arguments); });
}

void add_bench(CLI::App& app) {
  CLI::App& command =
      add_command(app, "bench", "Measure this host against baselines", "--only rings --rounds 9");
  const auto arguments = std::make_shared<BenchArguments>();
  command.add_option("--only", arguments->only, "Run only these groups")
      ->delimiter(',')
      ->check(CLI::IsMember({"spectrometer", "sizes", "gnuradio", "rings", "shared", "ranks",
                             "status", "capture", "search", "antennas", "files", "fibre", "python",
                             "batch", "arrays", "map", "gpu"}));
  add_count(command, "--threads", arguments->nthread, "For both sides; by default one per core", 1,
            4096);
  add_count(command, "--rounds", arguments->rounds, "The median of this many ratios is given", 1,
            1000)
      ->capture_default_str();
  add_count(command, "--blocks", arguments->nblock,
            "The length of the test file, in blocks of 128 MiB", 2, 1024)
      ->capture_default_str();
  add_count(command, "--gpu-mib", arguments->gpu_mib, "The size of the arrays on a GPU, in MiB", 1,
            16384)
      ->capture_default_str();
  command
      .add_option("--folder", arguments->folder,
                  "For the test files; by default the temporary folder")
      ->type_name("DIR");
  command.add_flag("--json", arguments->json, "Print JSON");
  command.add_option("--part", arguments->part)->group("");
  command.callback([arguments] { bench(*arguments); });
}

}  // namespace

void add_subcommands(CLI::App& app) {
  for (const auto add :
       {add_info, add_convert, add_spectrometer, add_search, add_fold, add_das, add_simulate,
        add_capture, add_run, add_trigger, add_blocks, add_doctor, add_bench})
    add(app);
}

}  // namespace bifrost::command
