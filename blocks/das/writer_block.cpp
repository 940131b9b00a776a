#include <bifrost/blocks/das/blocks.hpp>
#include <bifrost/blocks/das/convention_marks.hpp>
#include <bifrost/blocks/das/npy_files.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::das {
namespace {

class ChunkWriter final : public MultiBlock {
 public:
  ChunkWriter(std::shared_ptr<Ledger> ledger, std::size_t node)
      : MultiBlock(0), ledger_(std::move(ledger)), node_(node) {}

  std::string type() const override {
    return node().is("clip") ? "write_npy" : node().command.name;
  }
  std::vector<Header> on_sequences(const std::vector<Header>& /*inputs*/) override { return {}; }

  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> /*outputs*/) override {
    const Header& header = inputs[0].header();
    std::vector<ArrayView> arrays;
    for (const ReadGulp& in : inputs) arrays.push_back(frame_in(in).read_only());
    ledger_->attempt(header, node_, [&] { write(ledger_->entry(header), arrays); });
    ledger_->note_written(header.time_tag.value());
  }

 private:
  const GraphNode& node() const { return ledger_->graph.nodes[node_]; }

  void write(const Ledger::Entry& chunk, std::span<const ArrayView> arrays) {
    const std::filesystem::path file = ledger_->output_of(node_, chunk.name);
    std::error_code error;
    create_directories(file.parent_path(), error);
    if (error) detail::fail("cannot make {}: {}", file.parent_path().string(), error.message());
    if (!std::exchange(has_marked_, true)) mark_convention(*ledger_, node_);
    // Its recording may have grown since it ended within this chunk.
    remove(ledger_->output_of(node_, std::string(remnant_folder) + chunk.name), error);
    if (!node().command.is_built_in) {
      write_as_user_does(file, chunk.recipe->steps[node_], arrays);
    } else if (node().is("write_witsml")) {
      detail::OutputFile log(file);
      log.write(chunk.recipe->logs.at(node_).text(arrays, chunk.unix_seconds));
      log.commit();
    } else {
      write_array(file, *chunk.recipe, arrays[0]);
    }
  }

  // The draft keeps the extension, by which libraries choose a format.
  static void write_as_user_does(const std::filesystem::path& path, const Step& step,
                                 std::span<const ArrayView> arrays) {
    const detail::TemporaryFolder folder(path.parent_path());
    const std::filesystem::path draft = folder / path.filename();
    step.write(arrays, draft);
    std::error_code error;
    rename(draft, path, error);
    if (error) detail::fail("it did not write {}: {}", path.string(), error.message());
  }

  // The axes come first, since a chunk counts as done once its own file is there.
  void write_array(const std::filesystem::path& path, const Recipe& recipe,
                   const ArrayView& array) {
    const Field& field = recipe.steps[node_].result;
    const Field& chunk = recipe.steps[0].result;
    write_axis(path.parent_path() / "measured_depth.npy", field, chunk.rows);
    write_axis(path.parent_path() / "time.npy", field, chunk.columns);
    save_npy(path, field.is_flat ? array.reinterpreted(array.dtype(), {array.size()}) : array);
  }

  static std::vector<double> axis_in(const std::filesystem::path& path) try {
    const Array stored = load_npy(path);
    std::vector<double> values(stored.size());
    detail::convert(stored, {values.data(), "f64", stored.shape()});
    return values;
  } catch (const Error&) {
    return {};
  }

  // The value's own axis of that kind, or else the chunk's. Of times that start alike, the folder
  // keeps the longest, so a short chunk does not take the others' away.
  static void write_axis(const std::filesystem::path& path, const Field& field,
                         const Dimension& of_chunk) {
    const Dimension* axis = &of_chunk;
    for (const Dimension* own : {&field.columns, &field.rows}) {
      if (own->kind == of_chunk.kind && own->coordinates) axis = own;
    }
    const std::vector<double>& values = *axis->coordinates;
    const std::vector<double> written = axis_in(path);
    if (written == values) return;
    const auto [ours, theirs] = std::ranges::mismatch(values, written);
    const bool starts_alike =
        of_chunk.kind == Dimension::Kind::time && (ours == values.end() || theirs == written.end());
    if (starts_alike && values.size() < written.size()) return;
    if (!starts_alike && !written.empty() && values.size() > 1)
      detail::warn("{}: the chunks' axes differ, and it now has the latest", path.string());
    save_npy(path, {values.data(), "f64", {std::ssize(values)}});
  }

  std::shared_ptr<Ledger> ledger_;
  std::size_t node_;
  bool has_marked_ = false;
};

}  // namespace

std::unique_ptr<Block> writer_block(std::shared_ptr<Ledger> ledger, std::size_t node) {
  return std::make_unique<ChunkWriter>(std::move(ledger), node);
}

}  // namespace bifrost::das
