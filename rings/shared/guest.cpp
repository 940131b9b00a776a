#include <bifrost/core/header/gap_values.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/rings/shared/guest.hpp>
#include <bifrost/rings/shared/names.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>
#include <thread>

namespace bifrost {
namespace detail::shared {
namespace {

constexpr std::size_t longest_answer = 1 << 30;

std::shared_ptr<Sequence> sequence_from(const Message& message) {
  auto sequence = std::make_shared<Sequence>();
  sequence->index = message.integer("index");
  sequence->begin = message.integer("begin");
  sequence->writer_sizes = {message.integer("span_nbyte"), message.integer("buffer_nbyte")};
  SequenceInfo& info = sequence->info;
  info.name = message.bytes.substr(0, message.integer("name_nbyte"));
  info.header = message.bytes.substr(info.name.size());
  if (const Value& tag = find(message.fields, "time_tag"); !tag.is_null())
    info.time_tag = tag.as_unsigned();
  info.nringlet = message.integer("nringlet");
  info.frame_nbyte = std::max<Index>(1, message.integer("frame_nbyte"));
  info.frame_axis = static_cast<int>(message.integer("frame_axis"));
  if (const Value& start = find(message.fields, "start"); !start.is_null()) {
    info.clock = Scale{Rational::parse(start.as_text()),
                       Rational::parse(find(message.fields, "step").as_text())};
  }
  return sequence;
}

}  // namespace

Guest::Guest(const AttachRingOptions& options, Descriptor socket)
    : ReaderState(std::make_shared<RingState>(), options.guarantee),
      line_(std::move(socket),
            [this] {
              if (is_cancelled || stop_.stop_requested()) throw Cancelled();
            }),
      stop_(options.stop) {
  ring->options.name = options.name;
  const Message welcome = ask({{{"version", ring_layout_version},
                                {"guaranteed", guaranteed},
                                {"from_newest", options.from_newest}}});
  stop_ = {};
  if (welcome.flag("refuses_guarantee"))
    throw GuaranteeRefused(fmt::format("ring '{}' lets no reader hold its writer back", name()));
  if (welcome.files.size() != 2)
    fail("ring '{}': its memory did not come: too many files?", name());
  ring->progress_memory =
      SharedMemory(welcome.files[0], sizeof(RingProgress), SharedMemory::Access::read);
  ring->guest_memory =
      SharedMemory(welcome.files[1], sizeof(GuestArea), SharedMemory::Access::write);
  ring->progress = reinterpret_cast<RingProgress*>(ring->progress_memory.data());
  ring->guest_area = reinterpret_cast<GuestArea*>(ring->guest_memory.data());
  if (ring->progress->version != ring_layout_version)
    fail("ring '{}': its memory has another layout than its writer says", name());
  ring->signals = &ring->guest_area->signals;
  id = static_cast<int>(welcome.integer("id"));
  marks = &ring->guest_area->marks.at(id);
  ndismissal_before = welcome.integer("ndismissal");
  attach_head = welcome.integer("attach_head");
  attach_index = welcome.integer("attach_index");
}

Guest::~Guest() {
  // To close the socket is not enough if a forked child has it too.
  if (pid_ == getpid()) line_.hang_up();
}

Message Guest::ask(const Message& question) {
  if (std::exchange(is_out_of_step_, true)) throw Cancelled();
  std::optional<Message> answer =
      line_.send(question) ? line_.receive(longest_answer) : std::nullopt;
  is_out_of_step_ = false;
  if (!answer) throw_cut_off();
  if (const Value& version = find(answer->fields, "version");
      question.fields.contains("version") && version != Value(ring_layout_version)) {
    fail("ring '{}' has layout {}, but this Bifrost reads layout {}: use one release for both",
         name(), version.to_json(), ring_layout_version);
  }
  if (answer->flag("failed")) {
    if (marks != nullptr) throw_if_cancelled();
    throw Error(answer->bytes);
  }
  return std::move(*answer);
}

void Guest::throw_cut_off() const {
  if (is_cancelled) throw Cancelled();
  const RingProgress& progress = *ring->progress;
  const std::string writer =
      fmt::format("ring '{}': its writer, process {},", name(), line_.peer_pid());
  if (progress.cancelled) fail("{} has failed or was cancelled", writer);
  if (!progress.writing_ended) fail("{} has gone without ending its stream", writer);
  if (guaranteed) fail("{} has gone before all was read", writer);
  throw LeftBehind(writer + " left before all was read",
                   std::max<Index>(0, progress.head - marks->position));
}

Opening Guest::try_open(const SequenceChoice& choice) {
  if (choice.by < SequenceChoice::By::name) throw_if_cancelled();
  const Message answer = ask({{{"ask", "open"},
                               {"by", static_cast<int>(choice.by)},
                               {"time_tag", choice.time_tag},
                               {"seconds", choice.seconds.to_string()}},
                              choice.name});
  sequence = nullptr;
  seen_events_ = -1;
  skipped_nframe = answer.integer("skipped_nframe");
  const auto opening = static_cast<Opening>(answer.integer("opening"));
  if (opening == Opening::opened) begin(sequence_from(answer));
  return opening;
}

void Guest::leave() {
  if (std::exchange(sequence, nullptr)) ask({{{"ask", "leave"}}});
}

// The end of a sequence is announced before `head` moves on into the next.
Index Guest::sequence_end() {
  const Index events = ring->progress->sequence_events;
  if (sequence->end == never && events != seen_events_) {
    sequence->end = ask({{{"ask", "end"}}}).integer("end");
    seen_events_ = events;
  }
  return sequence->end;
}

Index Guest::ask_for_room(Index nbyte) {
  wait_for(sequence->begin + 1);
  return ask({{{"ask", "room"}, {"nbyte", nbyte}}}).integer("largest");
}

void Guest::want_span(Index nbyte) {
  const Index largest = ask_for_room(nbyte);
  if (nbyte > largest && sequence_end() == never) {
    fail("ring '{}' has room for spans of {}, not {}: its writer must give it a larger buffer",
         name(), format_bytes(largest), format_bytes(nbyte));
  }
  sequence->largest_read = nbyte;
}

void Guest::fetch_storage() {
  const Message answer = ask({{{"ask", "storage"}}});
  if (answer.files.empty()) fail("ring '{}': its memory did not come: too many files?", name());
  storage = std::make_shared<Storage>(
      Storage::Layout{answer.integer("capacity"), answer.integer("nringlet"),
                      answer.integer("stride"), answer.flag("mirrored")},
      answer.files[0]);
  storage_generation = answer.integer("generation");
}

void Guest::fetch_gaps(Range offsets, std::vector<Gap>& gaps) {
  const Message answer = ask({{{"ask", "gaps"}, {"begin", offsets.begin}, {"end", offsets.end}}});
  for (const Gap& gap : gaps_from_value(find(answer.fields, "gaps"))) gaps.push_back(gap);
}

void Guest::await_writer(FunctionRef<bool()> is_over) {
  const auto look_for_writer = [&] {
    if (!is_over() && line_.has_gone()) throw_cut_off();
  };
  const InterruptCheck check(look_for_writer);
  ring->signals->data_written.wait(is_over);
}

Index Guest::oldest_after_reading() {
  // `oldest` itself cannot be written from here.
  marks->position.fetch_add(0);
  return ring->progress->oldest;
}

}  // namespace detail::shared

RingReader attach_ring(const AttachRingOptions& options) {
  namespace shared = detail::shared;
  shared::check_ring_name(options.name);
  const uid_t owner = shared::user_called(options.user);
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    if (detail::Descriptor socket = shared::connect_to_ring(owner, options.name)) {
      return RingReader(std::make_unique<shared::Guest>(options, std::move(socket)));
    }
    if (options.stop.stop_requested()) throw Cancelled();
    if (std::chrono::steady_clock::now() - start >=
        std::chrono::duration<double>(options.timeout_s))
      break;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  const std::vector<std::string> names = shared::ring_names(owner);
  detail::fail("no process of {} shares a ring called '{}'{}",
               options.user.empty() ? "this user" : "user " + options.user, options.name,
               names.empty() ? "" : detail::suggestion(options.name, names));
}

}  // namespace bifrost
