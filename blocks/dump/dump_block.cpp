#include <poll.h>
#include <sys/eventfd.h>

#include <bifrost/blocks/dump/job.hpp>
#include <bifrost/blocks/dump/trigger_socket.hpp>
#include <bifrost/blocks/pipeline/lambda_blocks.hpp>
#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/descriptor.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/memory_budget.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/topology.hpp>
#include <boost/lockfree/spsc_queue.hpp>
#include <cmath>
#include <list>

namespace bifrost {
namespace detail::dump {
namespace {

using Outcome = DumpAnswer::Outcome;

constexpr int most_open_requests = 128;
constexpr int stall_check_ms = 100;
// So that a writer and the stream never wait for the same buffer, however short the past.
constexpr Index least_spare_nbuffer = 4;

// What the format's writer has against a stream, if anything. Nothing is written.
std::string objection_of(const FileFormat& format, const Header& header) try {
  const TemporaryFolder folder;
  Pipeline trial({.nthread = 1, .publish_status = false});
  const Block& source =
      trial.add(make_source({header}, [&](WriteGulp&) -> Index { throw Cancelled(); }), {},
                {.gulp_nframe = 1});
  const Block& writer = trial.add(format.make_sink({.path = folder.path()}), {source});
  try {
    trial.run();
  } catch (const BlockError& error) {
    if (error.block() == writer.name()) return error.cause();
  }
  return "";
} catch (const std::exception&) {
  // The trial got as far as data, or could not be made.
  return "";
}

class DumpBlock final : public Dump {
 public:
  explicit DumpBlock(const DumpOptions& options)
      : options_(options), format_(format_named(options.format)) {
    if (format_.make_sink == nullptr)
      fail("{} is only read, so a dump cannot be written as that", format_.title);
    if (!(options.seconds > 0 && options.seconds < 1e9))
      fail("seconds is {}, but must be positive", options.seconds);
    if (options.nframe.value_or(1) < 1)
      fail("nframe is {}, but must be at least 1", *options.nframe);
    if (!(options.spare >= 0 && options.spare < 1e6))
      fail("spare is {}, but must be 0 or more", options.spare);
    if (!(options.timeout_s > 0)) fail("timeout_s is {}, but must be positive", options.timeout_s);
    if (!wakeup_) fail("cannot make an event: {}", system_message(errno));
    std::error_code ignored;
    folder_ = std::filesystem::absolute(options.path.empty() ? "." : options.path, ignored)
                  .lexically_normal();
    dispatcher_ = std::jthread([this] { dispatch(); });
  }

  ~DumpBlock() override { finish(); }

  std::string type() const override { return "dump"; }
  bool takes_device_memory() const override { return true; }

  bool takes_partial_gulps() const override { return true; }
  using Dump::request;
  void request(DumpRequest request, Reply reply) override {
    auto job = std::make_unique<Job>(std::move(request), std::move(reply));
    ++nrequest_;
    // Counted before the look at `is_closed_`, so that closing waits for this one.
    const bool has_room = ++nopen_ <= most_open_requests;
    if (is_closed_ || !has_room || !enqueue(job.get())) {
      answer(*job, {.error = is_closed_ ? "the pipeline has ended"
                                        : fmt::format("{} requests are open already",
                                                      most_open_requests)});
      return;
    }
    std::ignore = job.release();
    wake();
  }

  Value::Map counters() const override {
    Value::Map map{{"requests", nrequest_.load()},
                   {"open", nopen_.load()},
                   {"frames_seen", nseen_.load()},
                   {"frames_not_kept", nunkept_.load()}};
    for (std::size_t i = 0; i < noutcome_.size(); ++i)
      map[std::string(to_string(static_cast<Outcome>(i)))] = noutcome_[i].load();
    return map;
  }

  void on_added() override {
    label_ = name();
    if (mode() != RunMode::run) return require_usable_folder(options_.path);
    if (std::error_code error; std::filesystem::create_directories(folder_, error),
                               error || access(folder_.c_str(), W_OK | X_OK) != 0)
      fail("{}: dumps cannot go there: {}", options_.path,
           error ? error.message() : system_message(errno));
    if (options_.listen) server_.emplace(*this);
  }

  void on_sequence(const Header& input) override {
    const Axis& frames = input.axes[input.frame_axis()];
    const bool has_times = frames.scale && is_time_unit(frames.unit) && frames.scale->step > 0;
    if (!has_times && !options_.nframe)
      fail("the stream has no times: give its sample rate, or nframe in place of seconds");
    // Better now than when the event comes. Once data flow, the rest of the pipeline must go on.
    if (const std::string objection = format_.name == "dada" ? "" : objection_of(format_, input);
        !objection.empty()) {
      if (!passage_) fail("no dump could be written: {}", objection);
      warn("{}: no dump of sequence {} can be written: {}", name(), input.name, objection);
    }
    passage_ = std::make_shared<Passage>(
        Passage{input, has_times ? frames.scale_in("s") : Scale{}, has_times});
    length_ = options_.nframe ? *options_.nframe * passage_->times.step : options_.seconds;

    const Index gulp_nbyte = nbyte_of(input.dtype, input.shape(input.gulp_nframe));
    const double ngulp =
        std::ceil((length_ / (passage_->times.step * input.gulp_nframe)).to_double()) + 1;
    const auto nbuffer =
        static_cast<Index>(std::min(1e15, ngulp * (1 + options_.spare))) + least_spare_nbuffer;
    // The pool keeps the size of the largest stream so far.
    if (const Index nbyte = checked_product(gulp_nbyte, nbuffer); nbyte > claimed_nbyte_) {
      memory_.reset();
      memory_ = claim_memory(nbyte, "the past that it keeps, with the spare room");
      claimed_nbyte_ = nbyte;
    }
    pool_.resize(gulp_nbyte, nbuffer, on_gpu(input_space()) ? Space::cuda_host : Space::system);
  }

  void on_data(const ReadGulp& in) override {
    const Index nbyte = in.data().nbyte();
    // Partial gulps share a buffer, and one that straddles its end is cut in two.
    const int axis = in.header().frame_axis();
    for (Index done = 0; done < in.nframe();) {
      if (room_nframe_ == 0) {
        buffer_.reset();
        buffer_ = take_buffer();
        room_nframe_ = buffer_ ? in.header().gulp_nframe : 0;
      }
      const Index count = buffer_ ? std::min(room_nframe_, in.nframe() - done) : in.nframe() - done;
      Chunk chunk{passage_, {in.first_frame() + done, in.first_frame() + done + count}, buffer_};
      if (buffer_) {
        const ArrayView frames = in.data().slice(axis, done, done + count);
        std::byte* place =
            buffer_->data() + (in.header().gulp_nframe - room_nframe_) * (nbyte / in.nframe());
        chunk.data = ArrayView(place, frames.dtype(), frames.shape(), buffer_->space());
        strided_copy(frames, chunk.data);
        for (const Gap& gap : in.gaps()) append_gap(chunk.gaps, gap, axis, chunk.frames);
        room_nframe_ -= count;
      } else {
        chunk.loss = "buffer full";
        if (!is_dropping_)
          warn("{}: all its memory is waiting for the disk, so new frames are not being kept",
               name());
      }
      is_dropping_ = !buffer_;
      add(std::move(chunk));
      done += count;
    }
  }

  void on_lost_data(const ReadGulp& in) override {
    add({.passage = passage_,
         .frames = {in.first_frame(), in.first_frame() + in.nframe()},
         .loss = "overrun"});
  }

  void on_sequence_end() override {
    buffer_.reset();
    room_nframe_ = 0;
    const std::lock_guard lock(mutex_);
    admit_queued();
    is_in_sequence_ = false;
    for (Running& each : jobs_) each.job->end_sequence();
    wake();
  }

  void on_input_end() override { end_stream(); }
  void on_abort() noexcept override { end_stream(); }
  /// Blocks that lag behind this one may still have had requests until now.
  void on_run_end() noexcept override { finish(); }

 private:
  struct Running {
    std::unique_ptr<Job> job;
    std::string refusal{};
    std::jthread writer{};
    bool is_done = false;
  };

  // Only those who ask take turns, so the stream never waits for them. Boost's queue for several
  // producers reads its free list in a race.
  bool enqueue(Job* job) {
    const std::lock_guard lock(asking_);
    return queue_.push(job);
  }

  void wake() const { eventfd_write(wakeup_.get(), 1); }

  std::shared_ptr<const Array> take_buffer() {
    while (true) {
      if (auto buffer = pool_.take()) return buffer;
      if (options_.hold_back && is_writing()) {
        pool_.await_return(std::chrono::milliseconds(20));
        continue;
      }
      const std::lock_guard lock(mutex_);
      admit_queued();
      if (!history_.free_some()) return pool_.take();
    }
  }

  bool is_writing() {
    const std::lock_guard lock(mutex_);
    admit_queued();
    return std::ranges::any_of(jobs_, [](const Running& each) { return each.job->has_backlog(); });
  }

  void add(Chunk chunk) {
    if (!chunk.memory) nunkept_ += chunk.frames.size();
    auto shared = std::make_shared<const Chunk>(std::move(chunk));
    const std::lock_guard lock(mutex_);
    // First, so that a request never finds less of the past than there was when it was made.
    admit_queued();
    is_in_sequence_ = true;
    for (Running& each : jobs_) each.job->feed(shared);
    const Index nframe = shared->frames.size();
    history_.add(std::move(shared), length_);
    nseen_ += nframe;
    admit_queued();
    if (std::ranges::any_of(jobs_, [](const Running& each) { return !each.writer.joinable(); }))
      wake();
  }

  void end_stream() {
    const std::lock_guard lock(mutex_);
    has_stream_ended_ = true;
    for (Running& each : jobs_) each.job->end_stream();
    wake();
  }

  // Under the mutex. Until there is a frame, nothing says what a request means.
  void admit_queued(bool has_stalled = false) {
    if (history_.chunks().empty() && !has_stream_ended_ && !has_stalled) return;
    queue_.consume_all([&](Job* job) {
      Running& running = jobs_.emplace_back(Running{std::unique_ptr<Job>(job)});
      try {
        job->admit(history_);
        if (!is_in_sequence_) job->end_sequence();
        if (has_stream_ended_) job->end_stream();
      } catch (const std::exception& error) {
        running.refusal = error.what();
        job->end_stream();
      }
      wake();
    });
  }

  // Threads are started and joined here, so that the stream's own thread never waits for one.
  void dispatch() {
    const std::chrono::duration<double> timeout(options_.timeout_s);
    Index nseen = 0;
    bool is_idle = true;
    auto quiet_since = std::chrono::steady_clock::now();
    while (true) {
      const auto now = std::chrono::steady_clock::now();
      if (const Index total = nseen_; std::exchange(nseen, total) != total || options_.hold_back ||
                                      std::exchange(is_idle, false))
        quiet_since = now;
      const bool has_stalled = now - quiet_since > timeout;
      std::list<Running> done;
      {
        const std::lock_guard lock(mutex_);
        admit_queued(has_stalled);
        for (auto each = jobs_.begin(); each != jobs_.end();) {
          const auto current = each++;
          if (has_stalled && now - current->job->asked_at() > timeout) current->job->give_up();
          if (!current->writer.joinable() && current->job->is_ready()) start_writer(*current);
          if (current->is_done) done.splice(done.end(), jobs_, current);
        }
        if (is_closed_ && nopen_ == 0 && jobs_.empty()) return;
      }
      done.clear();
      is_idle = nopen_ == 0;
      pollfd woken{wakeup_.get(), POLLIN, 0};
      if (eventfd_t count = 0; poll(&woken, 1, is_idle ? -1 : stall_check_ms) > 0)
        eventfd_read(wakeup_.get(), &count);
    }
  }

  void start_writer(Running& running) {
    running.writer = std::jthread([this, &running] {
      // It would inherit the cores of whichever thread made the block.
      bind_thread({});
      answer(*running.job, running.refusal.empty() ? running.job->write(folder_, format_)
                                                   : DumpAnswer{.error = running.refusal});
      const std::lock_guard lock(mutex_);
      running.is_done = true;
      wake();
    });
  }

  void answer(const Job& job, const DumpAnswer& given) {
    ++noutcome_.at(static_cast<std::size_t>(given.outcome));
    const std::string subject = given.record.empty() ? "a request" : given.record;
    log(given.outcome == Outcome::complete ? Severity::notice : Severity::warning,
        fmt::format("{}: {}: {}{}{}", label_, subject, to_string(given.outcome),
                    given.error.empty() ? "" : ": ", given.error));
    job.reply(given);
    --nopen_;
    wake();
  }

  void finish() noexcept {
    if (!dispatcher_.joinable()) return;
    server_.reset();
    is_closed_ = true;
    end_stream();
    dispatcher_.join();
    history_ = {};
  }

  DumpOptions options_;
  const FileFormat& format_;
  std::filesystem::path folder_;
  std::string label_ = "dump";
  Pool pool_;
  std::shared_ptr<void> memory_;
  Index claimed_nbyte_ = 0;

  std::shared_ptr<const Passage> passage_;
  Rational length_;
  std::shared_ptr<const Array> buffer_;
  Index room_nframe_ = 0;
  bool is_dropping_ = false;

  std::mutex asking_;
  boost::lockfree::spsc_queue<Job*, boost::lockfree::capacity<most_open_requests>> queue_;
  Descriptor wakeup_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> is_closed_ = false;
  std::atomic<Index> nopen_ = 0, nrequest_ = 0, nseen_ = 0, nunkept_ = 0;
  std::array<std::atomic<Index>, 5> noutcome_{};

  std::mutex mutex_;
  History history_;
  std::list<Running> jobs_;
  bool is_in_sequence_ = false;
  bool has_stream_ended_ = false;

  std::optional<TriggerServer> server_;
  std::jthread dispatcher_;
};

using Options = DumpOptions;

const Registration registration =
    Declare<Options>("dump", BlockKind::sink,
                     "Keeps the recent past of a stream, and writes parts of it on request.")
        .optional("path", &Options::path, "The folder, which is made if need be")
        .optional("seconds", &Options::seconds, "How much of the past to keep", "s")
        .optional("nframe", &Options::nframe, "In place of that, and for a stream without times",
                  "frames")
        .optional("format", &Options::format,
                  "dada, serialize, guppi, vdif, sigproc, psrfits, fbh5, npy, wav or waterfall")
        .optional("spare", &Options::spare,
                  "Room for what waits for the disk, as a multiple of that for the past")
        .optional("hold_back", &Options::hold_back,
                  "When that is full, hold the stream back rather than leave frames out")
        .optional("listen", &Options::listen, "Whether bifrost trigger can reach it")
        .optional("timeout_s", &Options::timeout_s,
                  "How long a request for a range waits while no frame comes", "s")
        .made_by(dump_block);

}  // namespace
}  // namespace detail::dump

std::unique_ptr<Dump> dump_block(const DumpOptions& options) {
  return std::make_unique<detail::dump::DumpBlock>(options);
}

}  // namespace bifrost
