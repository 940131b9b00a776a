#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/blocks/script/placement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::script {

ranks::Transport& Placement::asked() {
  if (!transport_) transport_ = ranks::process_transport();
  return *transport_;
}

Range Placement::range_of(std::string_view text) {
  if (lower_case(text) == "all") return {0, nrank()};
  const std::size_t dash = text.find('-');
  const std::string_view upper =
      dash == std::string_view::npos ? text : trim(text.substr(dash + 1));
  const Index first = parse_integer(text.substr(0, dash)).value_or(-1);
  const Index last =
      upper.empty() ? std::max<Index>(first, nrank() - 1) : parse_integer(upper).value_or(-1);
  if (first < 0 || last < 0 || last >= std::numeric_limits<int>::max())
    fail("'{}' is not a rank, a range such as 0-3 or 1-, or all", text);
  if (const Index highest = std::max(first, last); highest >= nrank()) {
    fail("there is no rank {}, since the job has {}: start it with mpirun -n {}, or try --ranks {}",
         highest, nrank() == 1 ? "only one" : std::to_string(nrank()), highest + 1, highest + 1);
  }
  if (last < first) fail("the range {} runs backwards", text);
  return {first, last + 1};
}

bool Placement::includes_us(const Value& ranks) {
  const std::vector<std::string> items = ParameterType<std::vector<std::string>>::read(ranks);
  if (items.empty()) fail("it names no rank");
  bool is_included = false;
  for (const std::string_view item : items) {
    for (std::size_t begin = 0; begin <= item.size();) {
      const std::size_t end = std::min(item.size(), item.find(',', begin));
      const Range range = range_of(trim(item.substr(begin, end - begin)));
      is_included = is_included || (range.begin <= rank() && rank() < range.end);
      begin = end + 1;
    }
  }
  return is_included;
}

}  // namespace bifrost::detail::script
