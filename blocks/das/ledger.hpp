#pragma once

#include <bifrost/blocks/das/chunks.hpp>
#include <bifrost/blocks/das/das.hpp>
#include <bifrost/blocks/das/recipe.hpp>
#include <mutex>

namespace bifrost::das {

/// What the blocks of one graph share. Each chunk is a sequence of one frame, whose time tag is its
/// number here.
class Ledger {
 public:
  struct Entry {
    std::string name;
    std::filesystem::path file;
    Rational unix_seconds;
    std::shared_ptr<const Recipe> recipe;
    /// Its samples could not be read or a command failed on them, so no more is written for it.
    bool is_damaged = false;
    std::size_t nwritten = 0;
  };

  Ledger(const std::filesystem::path& system_file, const Options& given);

  const Options options;
  const System system;
  const Graph graph;
  const Wiring wiring;

  /// Only for one thread at a time. Throws if the graph does not fit.
  std::shared_ptr<const Recipe> recipe_for(Field chunk, bool is_remnant = false);
  std::filesystem::path output_of(std::size_t writer, const std::string& chunk_name) const;

  // These are safe from any thread.
  std::uint64_t begin(Entry entry);
  Entry entry(const Header& header) const;
  void note_damage(std::uint64_t number, const std::string& cause);
  /// Does a node's work on a chunk that is sound, and returns whether it did. What a user's command
  /// throws costs only that chunk.
  bool attempt(const Header& header, std::size_t node, FunctionRef<void()> work);
  /// By each writer, whether or not it wrote.
  void note_written(std::uint64_t number);
  void note_skipped();
  void note_failure(const std::filesystem::path& file, const std::string& message);
  /// The file has changed, and is tried again.
  void forget_failures(const std::filesystem::path& file);
  Report report() const;

 private:
  std::vector<std::shared_ptr<const Recipe>> recipes_;

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Entry> under_way_;
  std::uint64_t nbegun_ = 0;
  Report report_;
  std::multimap<std::filesystem::path, std::string> failures_;
};

}  // namespace bifrost::das
