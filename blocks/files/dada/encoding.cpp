#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/dada/encoding.hpp>
#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::dada {
namespace {

// Nothing if there is no fine_time, or if its samples do not run on from frame to frame.
std::optional<Header> with_one_time_axis(const Header& input) {
  if (!input.has_axis("fine_time") || input.axis("fine_time").length == streamed)
    return std::nullopt;
  Header moved = input;
  const Shape order = time_major_order(input);
  for (int i = 0; i < order.rank(); ++i) moved.axes[i] = input.axes[order[i]];
  try {
    Header merged = views::merge_axes(0, 1)(moved);
    if (merged.axes[0].scale || !moved.axes[0].scale) return merged;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Encoding encoding_of(const Header& input, DType stored_type, const std::string& order) {
  Shape axes = with_slowest(natural_order(input.shape().rank()), input.frame_axis());
  Header stored = Arrangement::frames_first(input).header();
  KeyList keys;
  if (const auto merged = with_one_time_axis(input)) {
    axes = time_major_order(input);
    stored = *merged;
    keys.emplace_back(fine_nsample_key, std::to_string(input.axis("fine_time").length));
  }
  stored.gulp_nframe = 0;
  stored.dtype = stored_type;
  const Shape storage = storage_order_for(stored, order);
  if (storage != natural_order(storage.rank())) {
    keys.emplace_back(axes_key, order);
    const int merged = axes.rank() - storage.rank();
    std::swap(axes[stored.index_of("freq") + merged], axes[stored.index_of("pol") + merged]);
  }
  keys.emplace_back(own_header_key, own_header_value(stored));
  const KeyList standard = standard_keys(stored, storage);
  keys.insert(keys.begin(), standard.begin(), standard.end());
  return {axes, keys};
}

std::string header_text(const KeyList& keys, Index header_nbyte, std::optional<Index> file_nbyte) {
  KeyList all{{"HEADER", "DADA"},
              {"HDR_VERSION", "1.0"},
              {"HDR_SIZE", std::to_string(header_nbyte)},
              {"DADA_VERSION", "1.0"}};
  if (file_nbyte) all.emplace_back("FILE_SIZE", std::to_string(*file_nbyte));
  all.insert(all.end(), {{"OBS_OFFSET", "0"}, {"INSTRUMENT", "Bifrost"}});
  all.insert(all.end(), keys.begin(), keys.end());
  std::string text;
  for (const auto& [key, value] : all) text += fmt::format("{:<16} {}\n", key, value);
  return text + "# end of header\n";
}

std::optional<OwnHeader> own_header_in(const TextKeys& keys, const std::string& name) {
  if (keys.text(own_header_key).empty()) return std::nullopt;
  const Header own =
      concerning(own_header_key, [&] { return Header::from_json(keys.text(own_header_key)); });
  if (own.frame_axis() != 0) fail("{}: the frame axis is not the first", own_header_key);
  own.validate();
  const Shape order = storage_order_for(own, keys.text(axes_key));
  for (const auto& [key, value] : standard_keys(own, order)) {
    const bool is_same =
        keys.text(key) == value ||
        (parse_number(value) && parse_number(keys.text(key)) == parse_number(value));
    if (is_same || keys.text(key).empty()) continue;
    warn("{}: its {} has been changed, so only the standard keys are read", name, key);
    return std::nullopt;
  }
  return OwnHeader{own, {own.dtype, 0, dense_strides(own.shape(1), order)}};
}

}  // namespace bifrost::detail::dada
