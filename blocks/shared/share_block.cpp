#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/shared/sharing.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/rings/shared/names.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>
#include <mutex>

namespace bifrost {
namespace detail {
namespace {

class ShareBlock final : public RingSink {
 public:
  explicit ShareBlock(ShareOptions options) : options_(std::move(options)) {
    shared::check_ring_name(options_.ring_name);
    std::ignore = shared::Admission(options_.access);
    require_within("await_readers", options_.await_readers, 0, Ring::max_readers - 1);
  }

  std::string type() const override { return "share"; }
  void on_ring(const Ring& ring) override { ring_ = ring; }

  // Its readers cannot make the ring grow, and may take far more than a gulp at a time.
  std::optional<Index> usual_buffer_factor(Index gulp_nbyte) const override {
    return std::max<Index>(1, (Index{16} << 20) / gulp_nbyte);
  }

  void on_run_start() override {
    if (mode() != RunMode::run) return;
    {
      const std::lock_guard lock(mutex_);
      offer_.emplace(*ring_,
                     SharedRingOptions{options_.ring_name, options_.access, is_guaranteed()});
    }
    if (offer_->nreader() >= options_.await_readers) return;
    log(Severity::notice,
        fmt::format("{}: waiting for {} to attach to '{}'", name(),
                    options_.await_readers == 1 ? "a reader"
                                                : fmt::format("{} readers", options_.await_readers),
                    options_.ring_name));
    const Waiting waiting(WaitFor::input);
    offer_->await_readers(options_.await_readers, stop_token());
  }

  void on_input_end() override {
    const Waiting waiting(WaitFor::input);
    offer_->drain(cancel_token());
  }

  void on_run_end() noexcept override {
    const std::lock_guard lock(mutex_);
    offer_.reset();
  }

  Value::Map counters() const override {
    const std::lock_guard lock(mutex_);
    return {{"readers", offer_ ? static_cast<double>(offer_->nreader()) : 0.0}};
  }

 private:
  ShareOptions options_;
  std::optional<Ring> ring_;
  mutable std::mutex mutex_;
  std::optional<SharedRing> offer_;
};

const Registration share_type =
    Declare<ShareOptions>("share", BlockKind::sink,
                          "Lets other processes on this host attach to a stream, and read it in "
                          "place.")
        .required("ring_name", &ShareOptions::ring_name, "What they ask for")
        .optional("access", &ShareOptions::access, "owner, group, group:NAME or all")
        .optional("await_readers", &ShareOptions::await_readers,
                  "The stream starts when so many have attached")
        .made_by(share_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> share_block(const ShareOptions& options) {
  return std::make_unique<detail::ShareBlock>(options);
}

}  // namespace bifrost
