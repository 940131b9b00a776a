#pragma once

#include <bifrost/core/header/value.hpp>

// Which ranks are at the ends of each link.
namespace bifrost::detail::ranks {

struct LinkEnd {
  std::string link;
  /// "send", "scatter", "receive" or "gather".
  std::string kind;
  std::string block;
  /// Of one that sends: the links from which its stream comes.
  std::vector<std::string> sources{};

  bool sends() const { return kind == "send" || kind == "scatter"; }
};

struct Link {
  int tag = 0;
  // In rising order.
  std::vector<int> senders;
  std::vector<int> receivers;
};

using Roster = std::map<std::string, Link>;

/// From the ends of each rank. Throws if they do not fit together.
Roster roster_of(const std::vector<std::vector<LinkEnd>>& ends);

Value to_value(const std::vector<LinkEnd>& ends);
Value to_value(const Roster& roster);
std::vector<LinkEnd> ends_from(const Value& value);
Roster roster_from(const Value& value);

/// For example "rank 2" or "ranks 0-3, 7".
std::string ranks_text(const std::vector<int>& ranks);

}  // namespace bifrost::detail::ranks
