#pragma once

#include <bifrost/blocks/net/formats/spead_packet.hpp>
#include <deque>
#include <unordered_map>

namespace bifrost::detail::net::spead {

/// What the first packets of recent heaps have said, for the packets after them.
class Heaps {
 public:
  /// For a first packet, when it is first seen.
  void remember(const View& view);
  /// Gives a packet the items of its heap's first, if those are remembered.
  void lend_items(View& view) const;
  /// Sets the packet's share of the samples, between any descriptors. Returns false if it has none.
  bool find_samples(const View& view, Packet& packet) const;

  /// For a heap without samples, which still used up a counter.
  void skip(Word heap);
  Index nskipped_before(Word heap) const;

 private:
  struct First {
    Index heap_nbyte = 0;
    Range samples{};
    Buffer pointers{};
  };
  const First* first_of(const View& view) const;

  std::unordered_map<Word, First> firsts_;
  std::deque<Word> order_;
  /// The latest, in order.
  std::deque<Word> skipped_;
  Index nskipped_earlier_ = 0;
};

}  // namespace bifrost::detail::net::spead
