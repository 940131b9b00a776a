#include <bifrost/core/header/gap_values.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/rings/shared/stand_in.hpp>

namespace bifrost::detail::shared {
namespace {

constexpr std::size_t longest_question = 1 << 16;

Message description_of(const Sequence& sequence) {
  const SequenceInfo& info = sequence.info;
  const auto& clock = info.clock;
  return {{{"index", sequence.index},
           {"begin", sequence.begin},
           {"span_nbyte", sequence.writer_sizes.span_nbyte},
           {"buffer_nbyte", sequence.writer_sizes.buffer_nbyte},
           {"name_nbyte", info.name.size()},
           {"time_tag", info.time_tag ? Value(*info.time_tag) : Value()},
           {"nringlet", info.nringlet},
           {"frame_nbyte", info.frame_nbyte},
           {"frame_axis", info.frame_axis},
           {"start", clock ? Value(clock->offset.to_string()) : Value()},
           {"step", clock ? Value(clock->step.to_string()) : Value()}},
          info.name + info.header};
}

}  // namespace

void StandIn::serve() noexcept {
  try {
    while (const std::optional<Message> question = line_.receive(longest_question)) {
      std::vector<int> files;
      Message reply;
      try {
        reply = answer(*question, files);
      } catch (const Error& error) {
        reply = {{{"failed", true}, {"version", ring_layout_version}}, error.what()};
      }
      if (!line_.send(reply, files)) break;
      // Only now, because the writer's process may exit as soon as it sees this.
      if (find(reply.fields, "opening") == Value(static_cast<int>(Opening::ended)))
        has_seen_end_ = true;
    }
  } catch (const std::exception& error) {
    warn("ring '{}': process {} is turned away: {}", ring_->options.name, line_.peer_pid(),
         error.what());
  }
  line_.hang_up();
  reader_.reset();
  is_attached_ = false;
  has_left_ = true;
}

Message StandIn::answer(const Message& question, std::vector<int>& files) {
  if (!reader_) return admit(question, files);
  const std::string& subject = find(question.fields, "ask").as_text();
  if (subject == "open") return open(question);
  if (subject == "leave") {
    reader_->leave();
    return {};
  }
  reader_->require_sequence();
  if (subject == "end") return {{{"end", reader_->sequence_end()}}};
  if (subject == "storage") return describe_storage(files);
  if (subject == "room") return make_room(question.integer("nbyte"));
  if (subject != "gaps") fail("'{}' is no question", subject);
  const auto offset = [&](std::string_view key) {
    return std::clamp(question.integer(key), reader_->sequence->begin, never);
  };
  std::vector<Gap> gaps;
  reader_->fetch_gaps({offset("begin"), offset("end")}, gaps);
  return {{{"gaps", gaps_to_value(gaps)}}};
}

Message StandIn::admit(const Message& question, std::vector<int>& files) {
  if (find(question.fields, "version") != Value(ring_layout_version)) fail("another layout");
  const bool guaranteed = question.flag("guaranteed");
  if (guaranteed && !admits_guaranteed_)
    return {{{"version", ring_layout_version}, {"refuses_guarantee", true}}};
  reader_ = std::make_unique<LocalReader>(
      ring_, Guarantee{guaranteed},
      LocalReader::Guest{line_.peer_pid(), question.flag("from_newest")});
  is_guaranteed_ = guaranteed;
  is_attached_ = true;
  files = {ring_->progress_memory.descriptor(), ring_->guest_memory.descriptor()};
  return {{{"version", ring_layout_version},
           {"id", reader_->id},
           {"ndismissal", reader_->ndismissal_before},
           {"attach_head", reader_->attach_head},
           {"attach_index", reader_->attach_index}}};
}

Message StandIn::open(const Message& question) {
  using By = SequenceChoice::By;
  const Opening opening = reader_->try_open(
      {static_cast<By>(std::clamp<Index>(question.integer("by"), 0, static_cast<int>(By::time))),
       question.bytes, find(question.fields, "time_tag").as_unsigned(),
       Rational::parse(find(question.fields, "seconds").as_text())});
  Message reply = opening == Opening::opened ? description_of(*reader_->sequence) : Message();
  reply.fields["opening"] = static_cast<int>(opening);
  reply.fields["skipped_nframe"] = reader_->skipped_nframe;
  return reply;
}

Message StandIn::describe_storage(std::vector<int>& files) {
  reader_->fetch_storage();
  if (!reader_->storage) fail("the ring has no memory yet");
  const Storage::Layout layout = reader_->storage->layout();
  files = {reader_->storage->descriptor()};
  return {{{"generation", reader_->storage_generation},
           {"capacity", layout.capacity},
           {"nringlet", layout.nringlet},
           {"stride", layout.stride},
           {"mirrored", layout.mirrored}}};
}

// To grow for a guest would stall a live writer, and could take it over its limit on memory.
Message StandIn::make_room(Index nbyte) {
  const Sequence& sequence = *reader_->sequence;
  Index capacity = sequence.wanted_capacity;
  if (const std::lock_guard lock(ring_->mutex); sequence.storage)
    capacity = std::max(capacity, sequence.storage->capacity());
  const Index declared = sequence.writer_sizes.span_nbyte;
  const Index largest = capacity - (declared > 0 ? declared : capacity / 2);
  if (nbyte <= largest) reader_->want_span(nbyte);
  return {{{"largest", largest}}};
}

}  // namespace bifrost::detail::shared
