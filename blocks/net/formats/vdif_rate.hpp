#pragma once

#include <array>
#include <bifrost/blocks/net/field.hpp>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace bifrost::detail::net {

/// Works out VDIF's frames a second from where the frame numbers turn.
class FrameRate {
 public:
  /// 0 until it is known.
  Index value() const { return value_; }
  /// From the frame numbers of each second, once the next second is well under way.
  void learn(std::map<Word, std::vector<Index>> frames, Index nthread);
  /// Corrects it, with a warning, if several seconds agree that it is wrong.
  void check(Word second, Index frame);

 private:
  Index last_frame_of(Word second) const;

  Index value_ = 0;
  /// For the latest seconds: each with its highest frame number.
  std::array<std::pair<Word, Index>, 8> tops_{};
};

}  // namespace bifrost::detail::net
