#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/rings/local_reader.hpp>
#include <utility>

namespace bifrost {

using Choose = detail::SequenceChoice::By;

ReadSpan::ReadSpan(ReadSpan&& other) noexcept { *this = std::move(other); }

ReadSpan& ReadSpan::operator=(ReadSpan&& other) noexcept {
  if (this == &other) return *this;
  release();
  reader_ = std::exchange(other.reader_, nullptr);
  id_ = other.id_;
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  stride_ = other.stride_;
  offset_ = other.offset_;
  skipped_ = other.skipped_;
  return *this;
}

void ReadSpan::release() noexcept {
  if (reader_ != nullptr) std::exchange(reader_, nullptr)->release(id_);
  data_ = nullptr;
  size_ = 0;
}

std::shared_ptr<void> ReadSpan::memory() const {
  if (reader_ == nullptr) return nullptr;
  const auto& span =
      *std::ranges::find(reader_->open_spans, id_, &detail::ReaderState::OpenSpan::id);
  return span.uses_ghost ? span.ghost.memory() : span.storage->memory();
}

Index ReadSpan::overwritten_nbyte() const {
  if (reader_ == nullptr || reader_->holds_writer()) return 0;
  if (reader_->ring->fences) synchronize();
  const Index begin = reader_->sequence->begin + offset_;
  const Index oldest = reader_->oldest_after_reading();
  if (oldest <= begin) return 0;
  const Index nbyte = std::min(size_, reader_->frame_boundary(oldest) - begin);
  reader_->count_loss({begin, begin + nbyte});
  return nbyte;
}

Index ReadSpan::copy_to(std::byte* destination, Index destination_stride) const {
  queue_copy_to(destination, destination_stride);
  if (reader_ != nullptr && reader_->ring->fences) synchronize();
  return overwritten_nbyte();
}

void ReadSpan::queue_copy_to(std::byte* destination, Index destination_stride) const {
  if (reader_ == nullptr) return;
  detail::copy_racing_if(!reader_->guaranteed, [&] {
    reader_->storage->copy({data_, stride_}, {destination, destination_stride}, size_);
  });
}

void ReadSpan::collect_gaps(std::vector<Gap>& gaps) const {
  if (reader_ == nullptr) return;
  const Index begin = reader_->sequence->begin + offset_;
  reader_->collect_gaps({begin, begin + size_}, gaps);
}

RingReader::RingReader(const Ring& ring, Guarantee guarantee)
    : state_(std::make_unique<detail::LocalReader>(ring.state_, guarantee)) {}
RingReader::RingReader(std::unique_ptr<detail::ReaderState> state) : state_(std::move(state)) {}
RingReader::RingReader(RingReader&&) noexcept = default;
RingReader& RingReader::operator=(RingReader&&) noexcept = default;
RingReader::~RingReader() = default;

bool RingReader::open_next() { return state_->open({Choose::next}); }
bool RingReader::open_earliest() { return state_->open({Choose::earliest}); }
bool RingReader::open_latest() { return state_->open({Choose::latest}); }

Index RingReader::skipped_nframe() const { return state_->skipped_nframe; }

void RingReader::open_by_name(std::string_view name) {
  state_->open({.by = Choose::name, .name = std::string(name)});
}

void RingReader::open_by_time_tag(std::uint64_t time_tag) {
  state_->open({.by = Choose::time_tag, .time_tag = time_tag});
}

Index RingReader::open_by_time(const Rational& seconds) {
  state_->open({.by = Choose::time, .seconds = seconds});
  return detail::offset_at_time(sequence(), seconds);
}

void RingReader::close_sequence() {
  state_->require_no_span();
  state_->leave();
}

const SequenceInfo& RingReader::sequence() const {
  state_->require_sequence();
  return state_->sequence->info;
}

RingSizes RingReader::writer_sizes() const {
  state_->require_sequence();
  return state_->sequence->writer_sizes;
}

Range RingReader::available() const {
  state_->require_sequence();
  const Index start = state_->sequence->begin;
  const Index first = state_->frame_boundary(std::max(start, state_->first_survivor()));
  const Index end = state_->written_end();
  return {std::min(first, end) - start, end - start};
}

std::optional<Index> RingReader::written_at_attach() const {
  state_->require_sequence();
  if (state_->sequence->index < state_->attach_index) return std::nullopt;
  return std::max<Index>(0, state_->attach_head - state_->sequence->begin);
}

void RingReader::expect(RingSizes sizes, std::optional<Index> frame_nbyte) {
  state_->require_sequence();
  if (frame_nbyte) state_->frame_nbyte = std::max<Index>(1, *frame_nbyte);
  state_->expect(sizes);
}

ReadSpan RingReader::acquire(Index offset, Index nbyte) { return state_->acquire(offset, nbyte); }

void RingReader::cancel() const {
  state_->is_cancelled = true;
  state_->ring->signals->data_written.notify();
}

int RingReader::id() const { return state_->id; }

}  // namespace bifrost
