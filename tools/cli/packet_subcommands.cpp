// The arguments of the subcommands that send, take and dump packets.

#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/tools/cli/subcommands.hpp>

namespace bifrost::command {
namespace {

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

}  // namespace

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

}  // namespace bifrost::command
