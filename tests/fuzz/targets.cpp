#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <bifrost/blocks/bifrost.hpp>
#include <bifrost/blocks/monitor/http.hpp>
#include <bifrost/blocks/pulsar/ephemeris.hpp>
#include <bifrost/blocks/script/builder.hpp>
#include <bifrost/blocks/script/pipeline_file.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/unix_socket.hpp>
#include <bifrost/tests/fuzz/targets.hpp>
#include <condition_variable>
#include <future>
#include <random>

namespace bifrost::fuzz {
namespace {

constexpr Index most_memory_nbyte = 128 << 20;

void require(bool holds, std::string_view what) {
  if (!holds) throw std::logic_error(std::string(what));
}

PipelineOptions confined(PipelineOptions options = {}) {
  options.nthread = 1;
  options.memory_limit = most_memory_nbyte;
  options.publish_status = false;
  return options;
}

// An input may fairly ask for a long run, or a wait. But a run must end when it is cancelled.
void run_briefly(Pipeline& pipeline) {
  const std::jthread watch([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1),
                                           [] { return false; });
    if (!stop.stop_requested()) pipeline.cancel();
  });
  try {
    pipeline.run();
  } catch (const BlockError& error) {
    std::rethrow_exception(error.original());
  }
}

void check_header(const Header& header) {
  try {
    header.validate();
    const Header again = Header::from_json(header.to_json());
    require(again.shape() == header.shape() && again.dtype == header.dtype,
            "a header changes in JSON");
  } catch (const Error& error) {
    require(false, fmt::format("an accepted header is wrong: {}", error.what()));
  }
}

void read_frames(FileRecording& recording, Range frames) {
  const Header& header = recording.header();
  const Shape order = recording.storage_order();
  const Shape shape = header.shape(frames.size());
  const Array memory(header.dtype, shape.permuted(order));
  Box box = Box::whole(shape);
  box.begin[header.frame_axis()] = frames.begin;
  recording.will_read(frames);
  recording.read(box, memory.transposed(detail::inverse_order(order)));
  std::vector<Gap> gaps;
  recording.collect_gaps(frames, gaps);
  for (const Gap& gap : gaps) require(gap.box.begin.rank() == shape.rank(), "a gap has other axes");
}

std::string request_in(const std::filesystem::path& file, const Server& server) {
  std::string text = detail::read_whole(file);
  if (file.filename() == "request" || file.filename() == "socket") return text;
  return fmt::format(
      "POST /{} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: "
      "{}\r\n\r\n{}",
      file.filename().string(), server.token(), text.size(), text);
}

// 32 spectra of 8 channels, which fill one chunk that does not compress.
std::string filterbank_of_noise() {
  Pipeline pipeline(confined());
  BlockChainer chain(pipeline);
  const Header header{"f32",
                      {{"time", streamed, Scale{}, "s"}, {"freq", 8, Scale{1400, 1}, "MHz"}}};
  chain.source(header, [](WriteGulp& out) {
    std::ranges::generate_n(reinterpret_cast<std::uint32_t*>(out.data().data()), 256,
                            std::mt19937(1));
    return 32 - out.first_frame();
  });
  chain.blocks.write_fbh5({.filename = "noise.h5", .compress = true, .expected_nsample = 32});
  pipeline.run();
  return detail::read_whole("noise.h5");
}

detail::Descriptor connect_to_dump() {
  while (true) {
    for (const auto& entry :
         detail::process_folders(detail::runtime_folder(), "bifrost-trigger-")) {
      if (entry.pid != getpid()) continue;
      detail::Descriptor client = detail::unix_socket(0);
      const detail::SocketName name(entry.path / "socket");
      if (connect(client.get(), name.get(), detail::SocketName::size) == 0) return client;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

detail::Descriptor connect_to(const Server& server) {
  const std::string_view url = server.url();
  const detail::net::Address address(std::string(url.substr(7, url.size() - 8)));
  detail::Descriptor client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return connect(client.get(), address.get(), address.size()) == 0 ? std::move(client)
                                                                   : detail::Descriptor();
}

}  // namespace

void read_chunk(Files files) {
  static const std::string sound = filterbank_of_noise();
  const std::size_t place = sound.find(std::string_view("\0\0\0\0\0\0\4\0\0\0\x20\0", 12));
  require(place != std::string::npos, "the file has no such chunk");
  const std::string chunk = detail::read_whole(files[0], 1024 + 16);
  const std::filesystem::path name = "spliced.h5";
  detail::write_whole(name, std::string(sound).replace(place, chunk.size(), chunk));
  read_recording({&name, 1});
}

void read_recording(Files files) {
  ReadOptions options;
  if (files[0].extension() == ".vdif" && files[0].stem() == "slow") options.sample_rate = 8000;
  const std::unique_ptr<FileRecording> recording = open_files({files[0]}, options);
  check_header(recording->header());
  const Index nframe = recording->nframe();
  require(nframe >= 0, "a recording has a negative length");
  constexpr Index most_nbit = 8 << 20;
  const Index count =
      std::min(nframe, most_nbit / std::max<Index>(1, recording->header().frame_nbit())) / 8 * 8;
  if (count > 0) read_frames(*recording, {0, count});
  if (recording->header().frame_nbit() % 8 == 0 && recording->header().frame_nbit() <= most_nbit &&
      nframe > 0)
    read_frames(*recording, {nframe - 1, nframe});
}

void capture_packets(Files files) {
  const std::filesystem::path name = files[0].stem();
  CaptureOptions options{.format = files.size() > 1 ? files[1] : name.stem(), .max_gap = 64};
  options.nsrc =
      detail::parse_integer(name.has_extension() ? name.extension().string().substr(1) : "")
          .value_or(1);
  if (files[0].extension() == ".pcap") {
    options.pcap = files[0];
  } else {
    options.files = {files[0]};
  }
  Pipeline pipeline(confined());
  BlockChainer chain(pipeline);
  chain.blocks.capture(options);
  chain.sink([](const ReadGulp& in) { check_header(in.header()); });
  run_briefly(pipeline);
}

void check_pipeline(Files files) try {
  detail::PipelineFile file(files[0], {});
  PipelineOptions options = confined(file.options());
  options.mode = RunMode::check;
  Pipeline pipeline(options);
  file.build(pipeline);
  run_briefly(pipeline);
} catch (const detail::script::ViewError& error) {
  throw Error(error.what());
}

void run_graph(Files files) {
  Pipeline pipeline(confined());
  const das::Run run(pipeline, files[0], {.use_gpu = false});
  if (!run.only_documents()) run_briefly(pipeline);
}

void ask_server(Files files) {
  Pipeline pipeline(confined());
  BlockChainer chain(pipeline);
  chain.blocks.simulate({.nchan = 8, .duration_s = 1e6, .frame_nsample = 256}, {.gulp_nframe = 1});
  BlockChainer(chain).blocks.dump({.path = "dumps", .seconds = 0.001}, {.name = "dump"});
  chain.blocks.quantize("ci8", 1, {.name = "quantize"});
  chain.blocks.scope({}, {.name = "scope"});
  const Server server(pipeline, {.token = "a_token_for_fuzzing"});
  std::future<void> run = std::async(std::launch::async, [&] { run_briefly(pipeline); });

  const bool is_trigger = files[0].filename() == "socket";
  const detail::Descriptor client = is_trigger ? connect_to_dump() : connect_to(server);
  const std::string request = request_in(files[0], server);
  if (client) {
    std::array<char, 64> greeting{};
    if (is_trigger) recv(client.get(), greeting.data(), greeting.size(), 0);
    send(client.get(), request.data(), request.size(), MSG_NOSIGNAL);
    shutdown(client.get(), SHUT_WR);
    pollfd answer{client.get(), POLLIN, 0};
    poll(&answer, 1, 200);
  }
  pipeline.shutdown();
  run.get();
}

void read_text(Files files) {
  if (files[0].extension() == ".csv") {
    read_antennas(files[0]);
  } else if (files[0].extension() == ".dat") {
    const auto sets = detail::sets_for(detail::read_polycos(files[0]), "");
    detail::set_at(sets, sets.at(0).middle).turns(1);
  } else {
    const Header header = Header::from_json(detail::read_whole(files[0]));
    check_header(header);
    header.summary();
  }
}

}  // namespace bifrost::fuzz
