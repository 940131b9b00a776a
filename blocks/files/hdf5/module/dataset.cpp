#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::hdf5 {
namespace {

DType dtype_of(hid_t type) {
  const int nbit = 8 * static_cast<int>(std::min<std::size_t>(H5Tget_size(type), 64));
  if (H5Tget_class(type) == H5T_FLOAT && nbit <= 64) return nbit == 64 ? "f64" : "f32";
  if (H5Tget_class(type) != H5T_INTEGER || (nbit != 8 && nbit != 16 && nbit != 32 && nbit != 64))
    fail("its samples are neither integers nor floating-point numbers of up to 64 bits");
  return {H5Tget_sign(type) == H5T_SGN_NONE ? DType::Kind::unsigned_integer
                                            : DType::Kind::signed_integer,
          nbit};
}

Shape shape_from(const Sizes& sizes, int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis)
    shape.push_back(static_cast<Index>(std::min<hsize_t>(sizes.at(axis), hsize_t{1} << 61)));
  return shape;
}

class OpenDataset final : public Dataset {
 public:
  OpenDataset(hid_t file, std::string path) : path_(std::move(path)) {
    const Turn turn;
    checked(H5Iinc_ref(file));
    file_ = Handle(file);
    data_ = Handle(H5Dopen2(file_, path_.c_str(), dataset_access(0, 0)));
    attributes = read_attributes(data_, false);

    const Handle space(H5Dget_space(data_));
    const int rank = H5Sget_simple_extent_ndims(space);
    if (rank < 1 || rank > max_rank) fail("its {} has {} axes", path_, rank);
    Sizes sizes{};
    checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    shape = shape_from(sizes, rank);
    const Handle type(H5Dget_type(data_));
    dtype = dtype_of(type);
    nbyte_of(dtype, shape);

    const Handle creation(H5Dget_create_plist(data_));
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
      fail("its samples are in other files (a virtual or external dataset), which is not read");
    if (layout == H5D_CHUNKED) {
      prepare_chunks(creation);
    } else if (static_cast<Index>(H5Dget_storage_size(data_)) <
               shape.product() * static_cast<Index>(H5Tget_size(type))) {
      fail("its samples were never written");
    } else if (const haddr_t start = H5Dget_offset(data_);
               start != HADDR_UNDEF && H5Tequal(type, native_type(dtype)) > 0) {
      offset = static_cast<Index>(start);
    }
  }

  void read(const Box& box, std::byte* out) const override {
    const Turn turn;
    const auto [part, dense] = select(data_, box);
    const hid_t type = native_type(dtype);
    expect_chunks_of(unpacked_nbyte_);
    const herr_t result = H5Dread(data_, type, dense, part, H5P_DEFAULT, out);
    expect_chunks_of(0);
    checked(result);
  }

  Index count_written_chunks() const override {
    const Turn turn;
    hsize_t count = 0;
    checked(H5Dget_num_chunks(data_, Handle(H5Dget_space(data_)), &count));
    return static_cast<Index>(count);
  }

  bool is_written(const Shape& chunk_begin) const override {
    const Turn turn;
    hsize_t nbyte = 0;
    return H5Dget_chunk_storage_size(data_, sizes_of(chunk_begin).data(), &nbyte) >= 0 && nbyte > 0;
  }

 private:
  void prepare_chunks(hid_t creation) {
    Sizes sizes{};
    const int rank = checked(H5Pget_chunk(creation, max_rank, sizes.data()));
    chunk = shape_from(sizes, std::min(rank, max_rank));
    if (chunk.rank() != shape.rank() || std::ranges::min(chunk) < 1)
      fail("its chunks do not fit its axes");
    const Index chunk_nbyte = nbyte_of(dtype, chunk);
    const int nfilter = H5Pget_nfilters(creation);
    if (nfilter == 0) return;
    if (chunk_nbyte > largest_chunk_nbyte)
      fail("its compressed chunks have {}, but may have {}", format_bytes(chunk_nbyte),
           format_bytes(largest_chunk_nbyte));
    for (int i = 0; i < nfilter; ++i) {
      std::array<char, 64> name{};
      const H5Z_filter_t filter =
          H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
      if (filter == bitshuffle_filter && i > 0)
        fail("it has another filter before bitshuffle, which is not read");
      if (H5Zfilter_avail(filter) <= 0)
        fail(
            "it is compressed with filter {} ({}), which is not built in: set HDF5_PLUGIN_PATH, or "
            "repack it",
            filter, name.data());
    }
    unpacked_nbyte_ = chunk.product() * static_cast<Index>(H5Tget_size(Handle(H5Dget_type(data_))));
    // Each chunk is unpacked once if all those of one time fit.
    Index nchunk = 1;
    for (int axis = 1; axis < shape.rank(); ++axis) nchunk *= divide_up(shape[axis], chunk[axis]);
    data_ = {};
    data_ = Handle(H5Dopen2(
        file_, path_.c_str(),
        dataset_access(std::min(2 * nchunk, largest_chunk_nbyte / chunk_nbyte), chunk_nbyte)));
  }

  std::string path_;
  Handle file_;
  Handle data_;
  Index unpacked_nbyte_ = 0;
};

}  // namespace

std::unique_ptr<Dataset> open_dataset(hid_t file, const std::string& path) {
  return std::make_unique<OpenDataset>(file, path);
}

}  // namespace bifrost::detail::hdf5
