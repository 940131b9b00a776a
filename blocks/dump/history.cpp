#include <bifrost/blocks/dump/history.hpp>

namespace bifrost::detail::dump {

void Pool::resize(Index buffer_nbyte, Index nbuffer, Space space) {
  const std::lock_guard lock(mutex_);
  if (buffer_nbyte != buffer_nbyte_) free_.clear();
  buffer_nbyte_ = buffer_nbyte;
  // A smaller stream must not push out the past of a larger one.
  limit_nbyte_ = std::max(limit_nbyte_, buffer_nbyte * nbuffer);
  space_ = space;
}

std::shared_ptr<const Array> Pool::take() {
  std::unique_lock lock(mutex_);
  if (lent_nbyte_ + buffer_nbyte_ > limit_nbyte_) return nullptr;
  Array buffer;
  if (free_.empty()) {
    lock.unlock();
    buffer = Array("u8", {buffer_nbyte_}, space_);
    lock.lock();
  } else {
    buffer = std::move(free_.back());
    free_.pop_back();
  }
  lent_nbyte_ += buffer_nbyte_;
  return {new Array(std::move(buffer)),
          [this](Array* lent) { give_back(std::move(*std::unique_ptr<Array>(lent))); }};
}

void Pool::give_back(Array buffer) {
  const std::lock_guard lock(mutex_);
  lent_nbyte_ -= buffer.nbyte();
  if (buffer.nbyte() == buffer_nbyte_) free_.push_back(std::move(buffer));
  returned_.notify_one();
}

void Pool::await_return(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  returned_.wait_for(lock, time, [&] { return lent_nbyte_ + buffer_nbyte_ <= limit_nbyte_; });
}

void History::add(ChunkPointer chunk, const Rational& length) {
  length_ += chunk->end() - chunk->start();
  chunks_.push_back(std::move(chunk));
  while (length_ - (chunks_.front()->end() - chunks_.front()->start()) >= length) drop_oldest();
}

bool History::free_some() {
  const auto unshared = std::ranges::find_if(
      chunks_, [](const ChunkPointer& chunk) { return chunk->memory && chunk.use_count() == 1; });
  if (unshared == chunks_.end()) return false;
  for (auto count = unshared - chunks_.begin(); count >= 0; --count) drop_oldest();
  return true;
}

void History::drop_oldest() {
  constexpr std::size_t nremembered = 1024;
  const Span span{chunks_.front()->start(), chunks_.front()->end()};
  if (expired_.empty() || expired_.back().end != span.start) expired_.push_back(span);
  expired_.back().end = span.end;
  if (expired_.size() > nremembered) expired_.pop_front();
  length_ += span.start - span.end;
  chunks_.pop_front();
}

}  // namespace bifrost::detail::dump
