// What HDF5 does for us. Any thread may call it.
#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/array/array.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/module.hpp>
#include <memory>
#include <string>

namespace bifrost::detail::hdf5 {

/// An array of numbers in a file.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// Those that are one number or one text.
  Value::Map attributes;
  DType dtype;
  Shape shape;
  /// Of rank 0 if it is not stored in chunks.
  Shape chunk;
  /// Where the elements start, if they lie in one plain run.
  std::optional<Index> offset;

  /// `out` is dense.
  virtual void read(const Box& box, std::byte* out) const = 0;
  virtual Index count_written_chunks() const = 0;
  virtual bool is_written(const Shape& chunk_begin) const = 0;
};

/// A file that is read. Paths lead through plain links only.
class File {
 public:
  virtual ~File() = default;
  virtual bool has(const std::string& path) const = 0;
  /// Those that are one number or one text, and lists of texts joined by commas.
  virtual Value::Map attributes(const std::string& path) const = 0;
  virtual std::unique_ptr<Dataset> dataset(const std::string& path) const = 0;
  /// One field of each record of a table.
  virtual std::vector<double> column(const std::string& path, int field) const = 0;
};

struct NewFile {
  DType dtype;
  /// Of [time, feed_id, frequency].
  Shape chunk;
  Index nfeed = 1;
  Index nchan = 1;
  Value::Map attributes;
  bool compress = false;
};

class Writer {
 public:
  virtual ~Writer() = default;
  virtual void append(const ArrayView& dense_frames) = 0;
  virtual void close() = 0;
};

/// A new file of datasets, whose groups are made as their names need them. Arrays are dense.
class Tree {
 public:
  virtual ~Tree() = default;
  /// A number, a text, or nested lists of texts, none of them empty. It may replace its like.
  virtual void put(const std::string& name, const Value& value) = 0;
  virtual void put_array(const std::string& name, const ArrayView& array) = 0;
  /// Along the first axis. The first call, which may have no rows, makes the dataset. u8 stands for
  /// booleans.
  virtual void append(const std::string& name, const ArrayView& rows) = 0;
  /// What has been flushed outlives a kill.
  virtual void flush() = 0;
  virtual void close() = 0;
};

struct Library {
  std::unique_ptr<File> (*open)(const std::string& file);
  std::unique_ptr<Writer> (*create)(const std::string& file, const NewFile& plan);
  std::unique_ptr<Tree> (*create_tree)(const std::string& file);
};

inline const Library& library() {
  static const auto* table = static_cast<const Library*>(
      load_module({"hdf5", "HDF5", "libhdf5-dev, liblz4-dev and libzstd-dev"}));
  return *table;
}

/// Whether the file has HDF5's signature. It does not load the library.
bool has_signature(const InputFile& file);

}  // namespace bifrost::detail::hdf5
