#pragma once

#include <bifrost/blocks/chainer.hpp>
#include <bifrost/blocks/dsp/operation_blocks.hpp>

namespace bifrost::command {

/// Steps for a chain to take later, and the header that they lead to.
class Route {
 public:
  explicit Route(Header start) : header_(std::move(start)) {}

  const Header& header() const { return header_; }
  void add_to(BlockChainer& chain) const {
    for (const auto& step : steps_) step(chain);
  }

  void view(const View& view) {
    header_ = view(header_);
    steps_.emplace_back([view](BlockChainer& chain) { chain.view(view); });
  }
  /// A view that changes the header in place.
  void edit(const std::function<void(Header&)>& change) {
    view(views::custom([change](Header header) {
      change(header);
      return header;
    }));
  }

  template <class Options>
  void apply(const std::string& type, const Options& options, const Scope& scope = {}) {
    Plan plan(header_);
    extend(plan, options);
    header_ = plan.header();
    steps_.emplace_back(
        [=](BlockChainer& chain) { chain.add(detail::operation_block(type, options), scope); });
  }
  /// Moves no data if only axes of length 1 change places.
  void transpose(const Shape& order);
  void decode_levels();

 private:
  Header header_;
  std::vector<std::function<void(BlockChainer&)>> steps_;
};

/// 1 if there is no such axis.
inline Index length_of(const Header& header, const char* label) {
  return header.has_axis(label) ? header.axis(label).length : 1;
}

}  // namespace bifrost::command
