#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::hdf5 {
namespace {

Value read_attribute(hid_t attribute) {
  const Handle type(H5Aget_type(attribute));
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) return {};
  const auto number = [&](hid_t as, auto value) {
    checked(H5Aread(attribute, as, &value));
    return Value(value);
  };
  if (H5Tget_class(type) == H5T_INTEGER) return number(H5T_NATIVE_INT64, std::int64_t{});
  if (H5Tget_class(type) == H5T_FLOAT) return number(H5T_NATIVE_DOUBLE, 0.0);
  constexpr std::size_t longest_text = 1 << 16;
  if (H5Tget_class(type) != H5T_STRING || H5Tget_size(type) > longest_text) return {};
  std::string text(H5Tget_size(type), '\0');
  if (H5Tis_variable_str(type) > 0) {
    char* allocated = nullptr;
    checked(H5Aread(attribute, type, static_cast<void*>(&allocated)));
    text = allocated == nullptr ? "" : allocated;
    H5free_memory(allocated);
  } else {
    checked(H5Aread(attribute, type, text.data()));
  }
  return trim(std::string_view(text).substr(0, text.find('\0')));
}

Value::Map read_attributes(hid_t object) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
  Value::Map attributes;
  for (const std::string& name : names)
    attributes[name] = read_attribute(Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
  return attributes;
}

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
  explicit OpenDataset(const std::string& name) {
    const Turn turn;
    const Handle access = file_access();
    hid_t opened = H5Fopen(name.c_str(), H5F_ACC_RDONLY, access);
    if (opened < 0) opened = open_beside_its_writer(name, access);
    file_ = Handle(opened);
    H5L_info_t link{};
    if (H5Lexists(file_, "data", H5P_DEFAULT) <= 0)
      fail("it is HDF5 with no dataset called data, but only FBH5 filterbanks are read");
    if (H5Lget_info(file_, "data", &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
      fail("its data is a link, which is not followed");
    data_ = Handle(H5Dopen2(file_, "data", dataset_access(0, 0)));
    attributes = read_attributes(data_);

    const Handle space(H5Dget_space(data_));
    const int rank = H5Sget_simple_extent_ndims(space);
    if (rank != 3) fail("its data has {} axes, but FBH5 has time, feed and frequency", rank);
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
  // If that fails too, the usual way gives the better reason.
  static hid_t open_beside_its_writer(const std::string& name, hid_t access) {
    const hid_t opened = H5Fopen(name.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access);
    if (opened >= 0) {
      const Handle file(opened);
      H5F_info2_t info{};
      constexpr unsigned first_shared_version = 3;
      if (H5Fget_info2(file, &info) >= 0 && info.super.version >= first_shared_version &&
          H5Iinc_ref(file) > 0)
        return opened;
    }
    return H5Fopen(name.c_str(), H5F_ACC_RDONLY, access);
  }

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
    const Index nchunk = divide_up(shape[1], chunk[1]) * divide_up(shape[2], chunk[2]);
    data_ = {};
    data_ = Handle(H5Dopen2(
        file_, "data",
        dataset_access(std::min(2 * nchunk, largest_chunk_nbyte / chunk_nbyte), chunk_nbyte)));
  }

  Handle file_;
  Handle data_;
  Index unpacked_nbyte_ = 0;
};

}  // namespace

std::unique_ptr<Dataset> open_dataset(const std::string& file) {
  return std::make_unique<OpenDataset>(file);
}

}  // namespace bifrost::detail::hdf5
