#pragma once

#include <bifrost/blocks/pipeline/block.hpp>

// Streams that other processes on this host read in place. docs/shared-rings.md has the rules.
namespace bifrost {

struct ShareOptions {
  std::string ring_name{};
  /// "owner", "group", "group:NAME" or "all".
  std::string access = "owner";
  /// The stream starts when so many readers have attached.
  int await_readers = 0;
};

struct AttachOptions {
  std::string ring_name{};
  /// Whose ring it is, by name or number. By default our own.
  std::string user{};
  /// How long to wait for the name to appear.
  double timeout_s = 5;
  bool copy = false;
};

std::unique_ptr<Block> share_block(const ShareOptions& options);
std::unique_ptr<Block> attach_block(const AttachOptions& options);

}  // namespace bifrost
