#include <bifrost/rings/writer_state.hpp>

namespace bifrost {

WriteSpan::WriteSpan(WriteSpan&& other) noexcept { *this = std::move(other); }

WriteSpan& WriteSpan::operator=(WriteSpan&& other) noexcept {
  if (this == &other) return *this;
  if (writer_ != nullptr) writer_->abandon(id_);
  writer_ = std::exchange(other.writer_, nullptr);
  id_ = other.id_;
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  stride_ = other.stride_;
  offset_ = other.offset_;
  return *this;
}

WriteSpan::~WriteSpan() {
  if (writer_ != nullptr) writer_->abandon(id_);
}

std::shared_ptr<void> WriteSpan::memory() const {
  if (writer_ == nullptr) return nullptr;
  const auto span = std::ranges::find(writer_->open, id_, &detail::WriterState::OpenSpan::id);
  if (span == writer_->open.end()) return nullptr;
  return span->ghost ? span->ghost : span->storage->memory();
}

void WriteSpan::commit(Index nbyte, std::span<const Gap> gaps) {
  if (writer_ == nullptr) detail::fail("a span can be committed only once");
  writer_->commit(id_, nbyte, gaps);
  writer_ = nullptr;
  data_ = nullptr;
  size_ = 0;
}

RingWriter::RingWriter(const Ring& ring)
    : state_(std::make_unique<detail::WriterState>(ring.state_)) {}
RingWriter::RingWriter(RingWriter&&) noexcept = default;
RingWriter& RingWriter::operator=(RingWriter&&) noexcept = default;
RingWriter::~RingWriter() = default;

void RingWriter::begin_sequence(SequenceInfo info, RingSizes sizes) {
  state_->begin_sequence(std::move(info), sizes);
}

void RingWriter::end_sequence() { state_->end_sequence(); }

Index RingWriter::planned_nbyte() const {
  state_->require_sequence();
  return detail::checked_product(state_->planned_capacity(state_->expected_nbyte()),
                                 state_->sequence->info.nringlet);
}

void RingWriter::allocate() {
  state_->require_sequence();
  if (state_->planned_capacity(state_->expected_nbyte()) > state_->capacity()) {
    state_->grow(state_->expected_nbyte());
  }
}

WriteSpan RingWriter::reserve(Index nbyte) {
  state_->prepare(nbyte, true);
  return state_->open_span(nbyte);
}

std::optional<WriteSpan> RingWriter::try_reserve(Index nbyte) {
  if (!state_->prepare(nbyte, false)) return std::nullopt;
  return state_->open_span(nbyte);
}

}  // namespace bifrost
