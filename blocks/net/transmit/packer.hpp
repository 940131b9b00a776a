#pragma once

#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/blocks/net/placement.hpp>
#include <bifrost/blocks/net/transport/sender.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail::net {

/// Cuts the gulps of one sequence into packets.
class Packer {
 public:
  Packer(Sending sending, const Header& input, Index ndestination);

  const Sending& sending() const { return sending_; }
  Index nsource() const { return placement_.nsource(); }
  Index set_nframe() const { return placement_.nframe(); }
  Index set_npacket() const { return placement_.nsource() * nparts_; }
  Index packet_nbyte() const {
    return sending_.header_nbyte + part_nbyte_ + sending_.trailer_nbyte;
  }
  /// Frames that wait for the rest of their set.
  Index nleft() const { return nleft_; }
  /// Packets that were not made, because some of their samples were lost.
  Index nwithheld() const { return nwithheld_; }

  /// Hands over batches of up to `batch_npacket`, each with the packets there have been before it.
  void pack(const ReadGulp& gulp, Index batch_npacket,
            FunctionRef<void(std::vector<Outgoing>& batch, Index position)> send);

 private:
  using Send = FunctionRef<void(std::vector<Outgoing>&, Index)>;

  void pack_sets(const ArrayView& frames, Index batch_npacket, Send send);
  Bytes payload_of(const ArrayView& frames, Index set, Index source);
  bool is_lost(Index source) const;

  Sending sending_;
  Placement placement_;

  Index ndestination_;
  Index part_nbyte_;
  Index nparts_;
  bool sends_in_place_;
  Index nset_ = 0;
  Index nwithheld_ = 0;
  Array left_;
  Index nleft_ = 0;
  /// In the order of the packets' axes.
  std::vector<Box> lost_;

  std::vector<Outgoing> batch_;
  Buffer headers_;
  Buffer payloads_;
  Index payloads_used_ = 0;
};

}  // namespace bifrost::detail::net
