#include <bifrost/core/ops/delay/sum_graph.hpp>

namespace bifrost::detail {

int SumGraph::add(std::span<const Term> terms) {
  if (std::ssize(terms) > most_terms) {
    std::vector<Term> parts;
    for (std::size_t i = 0; i < terms.size(); i += most_terms)
      parts.push_back({add(terms.subspan(i, std::min<std::size_t>(most_terms, terms.size() - i)))});
    return add(parts);
  }
  Sum& sum = sums.emplace_back();
  std::ranges::copy(terms, sum.terms.begin());
  sum.nterm = static_cast<int>(terms.size());
  return ninput + static_cast<int>(sums.size()) - 1;
}

SumGraph lag_graph(std::span<const int> lags, bool summed) {
  // Lags within a group are paid for in each tile, and those between groups in memory.
  constexpr int most_channels = 64;
  constexpr int widest_spread = 256;
  SumGraph graph{.ninput = static_cast<int>(lags.size())};
  std::vector<SumGraph::Term> parts;
  for (int first = 0, end = 0; first < graph.ninput; first = end) {
    while (end < graph.ninput && end - first < most_channels &&
           (!summed || std::abs(lags[end] - lags[first]) <= widest_spread))
      ++end;
    const int least = *std::min_element(lags.begin() + first, lags.begin() + end);
    std::vector<int>& kept = graph.kept.emplace_back();
    std::vector<SumGraph::Term> terms;
    for (int channel = first; channel < end; ++channel) {
      if (summed) {
        terms.push_back({channel, lags[channel] - least});
      } else {
        kept.push_back(graph.add(std::array{SumGraph::Term{channel}}));
        graph.outputs.push_back(graph.add(std::array{SumGraph::Term{kept.back(), lags[channel]}}));
      }
    }
    if (summed) parts.push_back({kept.emplace_back(graph.add(terms)), least});
  }
  if (summed) graph.outputs = {graph.add(parts)};
  return graph;
}

}  // namespace bifrost::detail
