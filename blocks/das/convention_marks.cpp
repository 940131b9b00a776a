#include <bifrost/blocks/das/convention_marks.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>

namespace bifrost::das {
namespace {

std::filesystem::path mark_of(const Ledger& ledger, std::size_t writer) {
  const GraphNode& node = ledger.graph.nodes[writer];
  return ledger.system.out_directory / ".conventions" / node.directory /
         ("of" + node.extension() + ".txt");
}

std::string_view convention_for(bool is_compatible) {
  return is_compatible ? "distpy\n" : "corrected\n";
}

}  // namespace

void check_convention(const Ledger& ledger, std::size_t writer) {
  const bool is_compatible = ledger.options.distpy_compat;
  if (ledger.report().conventions.empty() ||
      detail::read_whole(mark_of(ledger, writer)) != convention_for(!is_compatible))
    return;
  const std::filesystem::path example = ledger.output_of(writer, "0");
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(example.parent_path(), absent)) {
    if (entry.path().extension() != example.extension()) continue;
    detail::fail("the results in {} were made {} --distpy-compat: remove them, or write elsewhere",
                 example.parent_path().string(), is_compatible ? "without" : "with");
  }
}

void mark_convention(const Ledger& ledger, std::size_t writer) {
  if (ledger.report().conventions.empty()) return;
  std::error_code ignored;
  create_directories(mark_of(ledger, writer).parent_path(), ignored);
  detail::write_whole(mark_of(ledger, writer), convention_for(ledger.options.distpy_compat));
}

}  // namespace bifrost::das
