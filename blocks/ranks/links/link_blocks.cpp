#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/ranks/links/aligner.hpp>
#include <bifrost/blocks/ranks/ranks.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace detail::ranks {
namespace {

const std::string& checked_link(const std::string& name) {
  if (name.empty() || printable(name) != name) fail("link is '{}', but must be a name", name);
  return name;
}

template <class Kind>
class Receiver : public Kind {
 public:
  Receiver(const std::string& link, std::optional<AxisRef> axis, std::optional<double> timeout_s,
           std::optional<Space> space)
      : link_name_(checked_link(link)),
        axis_(std::move(axis)),
        timeout_s_(timeout_s),
        space_(space) {
    require_within("timeout_s", timeout_s.value_or(1), 1e-3, 1e9);
  }

  std::string type() const override { return kind(); }
  std::optional<Space> output_space() const override { return space_.value_or(Space::system); }
  // On a stop, the stream ends when its senders end it.
  bool holds_data() const override { return true; }

  void on_added() override {
    member_ = &Member::of(Graph::of(*this));
    member_->declare({link_name_, kind(), this->name()});
    this->publish_log("link", {{"name", link_name_}});
  }

  void on_run_start() override {
    const Link link = member_->await_link(link_name_);
    aligner_.emplace(member_->transport(), link,
                     Aligner::Settings{this->name(), axis_, timeout_s_, this->cancel_token(),
                                       this->mode() != RunMode::run},
                     totals_);
    this->publish_log("link", {{"name", link_name_}, {"from", ranks_text(link.senders)}});
  }

  std::optional<Header> next_sequence() override {
    std::optional<Header> header = aligner_->next_sequence();
    claim_.reset();
    if (header && axis_) {
      claim_ = this->claim_memory(nbyte_of(header->dtype, header->shape(header->gulp_nframe)),
                                  "the pieces that are being received");
    }
    return header;
  }

  Index on_data(WriteGulp& out) override { return aligner_->fill(out); }

  Value::Map counters() const override {
    if (!axis_) return {};
    return {{"frames_incomplete", totals_.nincomplete.load()},
            {"frames_not_kept", totals_.ndropped.load()}};
  }

 private:
  std::string kind() const { return axis_ ? "gather" : "receive"; }

  std::string link_name_;
  std::optional<AxisRef> axis_;
  std::optional<double> timeout_s_;
  std::optional<Space> space_;
  Member* member_ = nullptr;
  Aligner::Totals totals_;
  std::optional<Aligner> aligner_;
  std::shared_ptr<void> claim_;
};

class CornerTurn final : public Receiver<TwoPartBlock> {
 public:
  explicit CornerTurn(const CornerTurnOptions& options)
      : Receiver(options.link, options.join, options.timeout_s, options.space), options_(options) {
    if (options.split.value() == options.join.value())
      fail("split and join are both {}", options.join.value().to_json());
  }

  std::string type() const override { return "corner_turn"; }
  std::unique_ptr<SinkBlock> make_intake() override {
    return std::make_unique<Sender>(options_.link, options_.split);
  }

 private:
  CornerTurnOptions options_;
};

constexpr const char* link_meaning = "A name, which the blocks at the other end give too";
constexpr const char* space_meaning = "Of its ring; by default system";
constexpr const char* timeout_meaning =
    "Flag the part of a rank that keeps the others waiting so long; by default wait for ever";

const Registration send_type =
    Declare<SendOptions>("send", BlockKind::sink,
                         "Sends a stream to every rank that receives or gathers its link.")
        .required("link", &SendOptions::link, link_meaning)
        .made_by(send_block);

const Registration scatter_type =
    Declare<ScatterOptions>("scatter", BlockKind::sink,
                            "Cuts a stream along an axis, and sends a piece to each rank that "
                            "receives or gathers its link.")
        .required("link", &ScatterOptions::link, link_meaning)
        .required("axis", &ScatterOptions::axis, "The lowest rank gets its first part")
        .made_by(scatter_block);

const Registration receive_type =
    Declare<ReceiveOptions>("receive", BlockKind::source,
                            "Gives the stream, or the piece, that one rank sends on its link.")
        .required("link", &ReceiveOptions::link, link_meaning)
        .optional("space", &ReceiveOptions::space, space_meaning)
        .made_by(receive_block);

const Registration gather_type =
    Declare<GatherOptions>("gather", BlockKind::source,
                           "Joins what all ranks send on its link along an axis, aligned by time.")
        .required("link", &GatherOptions::link, link_meaning)
        .required("axis", &GatherOptions::axis,
                  "The pieces lie in the order of their coordinates, or else of their ranks")
        .optional("timeout_s", &GatherOptions::timeout_s, timeout_meaning, "s")
        .optional("space", &GatherOptions::space, space_meaning)
        .made_by(gather_block);

const Registration corner_turn_type =
    Declare<CornerTurnOptions>("corner_turn", BlockKind::transform,
                               "Scatters along one axis and gathers along another, among the ranks "
                               "that have this block.")
        .optional("split", &CornerTurnOptions::split, "Each rank ends with a part of this axis")
        .optional("join", &CornerTurnOptions::join, "Each rank ends with all parts of this axis")
        .optional("link", &CornerTurnOptions::link, "Tells two corner turns of a job apart")
        .optional("timeout_s", &CornerTurnOptions::timeout_s, timeout_meaning, "s")
        .optional("space", &CornerTurnOptions::space, space_meaning)
        .made_by(corner_turn_block);

}  // namespace
}  // namespace detail::ranks

std::unique_ptr<Block> send_block(const SendOptions& options) {
  namespace ranks = detail::ranks;
  return std::make_unique<ranks::Sender>(ranks::checked_link(options.link), std::nullopt);
}

std::unique_ptr<Block> scatter_block(const ScatterOptions& options) {
  namespace ranks = detail::ranks;
  return std::make_unique<ranks::Sender>(ranks::checked_link(options.link), options.axis);
}

std::unique_ptr<Block> receive_block(const ReceiveOptions& options) {
  return std::make_unique<detail::ranks::Receiver<SourceBlock>>(options.link, std::nullopt,
                                                                std::nullopt, options.space);
}

std::unique_ptr<Block> gather_block(const GatherOptions& options) {
  return std::make_unique<detail::ranks::Receiver<SourceBlock>>(options.link, options.axis,
                                                                options.timeout_s, options.space);
}

std::unique_ptr<Block> corner_turn_block(const CornerTurnOptions& options) {
  return std::make_unique<detail::ranks::CornerTurn>(options);
}

}  // namespace bifrost
