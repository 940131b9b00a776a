#include <bifrost/blocks/ranks/job/notes.hpp>
#include <bifrost/core/header/own_json.hpp>

namespace bifrost::detail::ranks {

void Outbox::post(int to, int tag, const Note& note) {
  const auto text = std::make_shared<const std::string>(Value(note).to_json());
  post(to, tag, std::as_bytes(std::span(*text)), text);
}

bool Outbox::is_empty() {
  std::erase_if(transfers_, [](const auto& transfer) { return transfer->is_done(); });
  return transfers_.empty();
}

std::optional<Note> Inbox::take() {
  if (!transfer_) {
    const std::optional<Index> nbyte = transport_->probe(from_, tag_);
    if (!nbyte) return std::nullopt;
    text_ = std::make_shared<std::string>(*nbyte, '\0');
    transfer_ = transport_->receive(from_, tag_, std::as_writable_bytes(std::span(*text_)), text_);
  }
  if (!transfer_->is_done()) return std::nullopt;
  transfer_.reset();
  return from_own_json(*text_).as_map();
}

}  // namespace bifrost::detail::ranks
