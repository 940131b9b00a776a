#pragma once

#include <bifrost/blocks/das/command.hpp>
#include <bifrost/blocks/das/system.hpp>

namespace bifrost::das {

/// The samples of a chunk, open for reading.
class ChunkSamples {
 public:
  virtual ~ChunkSamples() = default;
  /// Called once, before any read.
  virtual void load() {}
  /// A box of loci by times. Several threads call it at once.
  virtual void read(const Box& box, const ArrayView& out) const = 0;
};

/// Within a writer's folder, for what is left at the ends of recordings.
inline constexpr std::string_view remnant_folder = "short/";

struct Chunk {
  /// What its output files are called: its start, after any `remnant_folder`.
  std::string name;
  std::filesystem::path file;
  Rational unix_seconds;
  Field field;
  std::shared_ptr<ChunkSamples> samples;
  /// Within its file.
  bool is_first = true;
  /// Whether its file breaks off here, where it should go on.
  bool ends_early = false;

  bool is_remnant() const { return name.starts_with(remnant_folder); }
};

/// Cuts files into chunks.
class ChunkReader {
 public:
  explicit ChunkReader(const System& system);

  /// Whether a file in the input folder is one of samples, by its name.
  bool is_input(const std::filesystem::path& file) const;
  /// Throws if the file is damaged, or does not fit the depths or the times.
  std::vector<Chunk> chunks_in(const std::filesystem::path& file);
  /// A second of samples, for checking a graph before there is a chunk.
  Field typical_field() const;

 private:
  using Coordinates = std::shared_ptr<const std::vector<double>>;

  Chunk npy_chunk(const std::filesystem::path& path) const;
  std::vector<Chunk> recorded_chunks(const std::filesystem::path& path);
  Field field_of(DType dtype, const Shape& shape, double rate, const Coordinates& own_depths) const;

  System system_;
  Coordinates depths_;
  Coordinates times_;
  bool has_warned_of_rate_ = false;
};

}  // namespace bifrost::das
