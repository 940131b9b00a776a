#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/blocks/ranks/job/notes.hpp>
#include <bifrost/blocks/ranks/job/roster.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <set>

namespace bifrost::detail::ranks {
namespace {

using RanksByKind = std::map<std::string, std::vector<int>>;

void check_link(const std::string& name, RanksByKind kinds, const Roster& roster) {
  const Link& link = roster.at(name);
  if (link.senders.empty() || link.receivers.empty()) {
    std::vector<std::string> others;
    for (const auto& [other, ends] : roster) {
      if (other != name) others.push_back(other);
    }
    fail("link '{}' is {} by {}, but no rank {} it{}", name,
         link.senders.empty() ? "awaited" : "sent",
         ranks_text(link.senders.empty() ? link.receivers : link.senders),
         link.senders.empty() ? "sends" : "receives", near_miss(name, others));
  }
  if (!kinds["send"].empty() && !kinds["scatter"].empty()) {
    fail("link '{}' is sent whole by {}, but scattered by {}", name, ranks_text(kinds["send"]),
         ranks_text(kinds["scatter"]));
  }
  if (link.senders.size() > 1 && !kinds["receive"].empty()) {
    fail("link '{}' comes from {}, so {} must gather it, not receive it", name,
         ranks_text(link.senders), ranks_text(kinds["receive"]));
  }
}

// No header could ever come round a loop.
void check_for_loops(const std::vector<std::vector<LinkEnd>>& ends) {
  std::map<std::string, std::set<std::string>> unstarted;
  for (const std::vector<LinkEnd>& of_rank : ends) {
    for (const LinkEnd& end : of_rank)
      unstarted[end.link].insert(end.sources.begin(), end.sources.end());
  }
  const auto can_start = [&](const auto& entry) {
    return std::ranges::none_of(entry.second,
                                [&](const auto& link) { return unstarted.contains(link); });
  };
  for (auto next = unstarted.begin();
       (next = std::ranges::find_if(unstarted, can_start)) != unstarted.end();)
    unstarted.erase(next);
  std::vector<std::string> names;
  names.reserve(unstarted.size());
  for (const auto& entry : unstarted) names.push_back("'" + entry.first + "'");
  if (!names.empty()) fail("there is a loop among the links {}", join(names));
}

}  // namespace

Roster roster_of(const std::vector<std::vector<LinkEnd>>& ends) {
  Roster roster;
  std::map<std::string, RanksByKind> kinds;
  for (int rank = 0; rank < std::ssize(ends); ++rank) {
    for (const LinkEnd& end : ends[rank]) {
      Link& link = roster[end.link];
      (end.sends() ? link.senders : link.receivers).push_back(rank);
      kinds[end.link][end.kind].push_back(rank);
    }
  }
  for (int tag = first_link_tag; auto& [name, link] : roster) {
    check_link(name, kinds[name], roster);
    link.tag = tag++;
  }
  check_for_loops(ends);
  return roster;
}

Value to_value(const std::vector<LinkEnd>& ends) {
  Value::List list;
  for (const LinkEnd& end : ends)
    list.emplace_back(Value::List{end.link, end.kind, end.block,
                                  Value::List(end.sources.begin(), end.sources.end())});
  return list;
}

std::vector<LinkEnd> ends_from(const Value& value) {
  std::vector<LinkEnd> ends;
  for (const Value& entry : value.as_list()) {
    const Value::List& parts = entry.as_list();
    ends.push_back({parts.at(0).as_text(), parts.at(1).as_text(), parts.at(2).as_text(),
                    ParameterType<std::vector<std::string>>::read(parts.at(3))});
  }
  return ends;
}

Value to_value(const Roster& roster) {
  using Numbers = ParameterType<std::vector<int>>;
  Value::Map map;
  for (const auto& [name, link] : roster)
    map[name] = Value::List{link.tag, Numbers::show(link.senders), Numbers::show(link.receivers)};
  return map;
}

Roster roster_from(const Value& value) {
  using Numbers = ParameterType<std::vector<int>>;
  Roster roster;
  for (const auto& [name, entry] : value.as_map()) {
    const Value::List& parts = entry.as_list();
    roster[name] = {static_cast<int>(parts.at(0).as_integer()), Numbers::read(parts.at(1)),
                    Numbers::read(parts.at(2))};
  }
  return roster;
}

std::string ranks_text(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(runs_of(ranks));
}

}  // namespace bifrost::detail::ranks
