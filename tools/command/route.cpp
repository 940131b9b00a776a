#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/tools/command/route.hpp>

namespace bifrost::command {

void Route::transpose(const Shape& order) {
  std::vector<Index> long_axes;
  std::ranges::copy_if(order, std::back_inserter(long_axes),
                       [&](Index axis) { return header_.axes[axis].length != 1; });
  if (std::ranges::is_sorted(order)) return;
  if (!std::ranges::is_sorted(long_axes)) {
    std::vector<AxisRef> axes;
    for (const Index axis : order) axes.emplace_back(static_cast<int>(axis));
    return apply("transpose", TransposeOptions{axes});
  }
  edit([order](Header& header) {
    const std::vector<Axis> axes = header.axes;
    for (int i = 0; i < order.rank(); ++i) header.axes[i] = axes[order[i]];
  });
}

void Route::decode_levels() {
  header_ = dynamic_cast<TransformBlock&>(*detail::decode_levels_block()).on_sequence(header_);
  steps_.emplace_back([](BlockChainer& chain) { chain.blocks.decode_levels(); });
}

}  // namespace bifrost::command
