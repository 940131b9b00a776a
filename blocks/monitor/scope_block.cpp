#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/monitor/scope_block.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>

namespace bifrost {
namespace detail::monitor {
namespace {

const Registration scope_type =
    Declare<ScopeOptions>(
        "scope", BlockKind::sink,
        "Shows a waterfall or an image on the server's page, and never holds its stream back.")
        .optional(
            "axis", &ScopeOptions::axis,
            "What runs across the waterfall; by default frequency. The other axes are averaged")
        .optional("seconds", &ScopeOptions::seconds, "How much of the past to show", "s")
        .optional("line_nframe", &ScopeOptions::line_nframe,
                  "One line of the waterfall; by default as few as fit that past into 512",
                  "frames")
        .optional("power", &ScopeOptions::power, "Square real values, as complex ones always are")
        .made_by(scope_block);

}  // namespace

ScopeBlock::ScopeBlock(ScopeOptions options) : options_(std::move(options)) {
  require_within("seconds", options_.seconds, 1e-9, 1e9);
  require_within("line_nframe", static_cast<double>(options_.line_nframe.value_or(1)), 1, 1e15);
}

void ScopeBlock::on_sequence(const Header& input) {
  maker_ = options_.axis ? nullptr : picture_source(input);
  if (!maker_) maker_ = std::make_unique<LineMaker>(input, options_);
  const std::lock_guard lock(mutex_);
  description_ = maker_->description();
  ++epoch_;
  ncolumn_ = maker_->ncolumn();
  nline_made_ = 0;
  kept_.assign(maker_->nline() * ncolumn_, 0);
}

void ScopeBlock::add(const ReadGulp& in, bool is_lost) {
  if (!is_on_ && in.first_frame() == 0)
    log(Severity::notice, name() + ": nothing shows it, because the pipeline has no server");
  maker_->add(in, is_lost, [&](std::span<const float> line) {
    const std::lock_guard lock(mutex_);
    std::ranges::copy(line, kept_.begin() + nline_made_++ % maker_->nline() * ncolumn_);
  });
}

ScopeBlock::Lines ScopeBlock::lines(Index epoch, Index next_line) const {
  const std::lock_guard lock(mutex_);
  const Index nkept = std::ssize(kept_) / ncolumn_;
  const Index first = std::clamp<Index>(epoch == epoch_ ? next_line : 0,
                                        std::max<Index>(0, nline_made_ - nkept), nline_made_);
  Lines result{description_, {}};
  result.description.insert(
      {{"epoch", epoch_}, {"first_line", first}, {"count", nline_made_ - first}});
  result.values.reserve((nline_made_ - first) * ncolumn_);
  for (Index line = first; line < nline_made_; ++line) {
    const auto start = kept_.begin() + line % nkept * ncolumn_;
    result.values.insert(result.values.end(), start, start + ncolumn_);
  }
  return result;
}

}  // namespace detail::monitor

std::unique_ptr<Block> scope_block(const ScopeOptions& options) {
  return std::make_unique<detail::monitor::ScopeBlock>(options);
}

}  // namespace bifrost
