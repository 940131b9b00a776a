#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::hdf5 {
namespace {

std::recursive_mutex library_mutex;

}  // namespace

Turn::Turn() : lock_(library_mutex) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Turn::~Turn() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

void throw_last_error() {
  std::string cause = take_filter_error();
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return herr_t{0};
  };
  if (cause.empty()) H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  H5Eclear2(H5E_DEFAULT);
  if (cause.starts_with("truncated file"))
    fail("the file is cut short, which HDF5 cannot read past");
  // The system's reason lies among addresses and descriptors.
  constexpr std::string_view mark = "error message = '";
  if (const std::size_t place = cause.find(mark); place != std::string::npos) {
    cause.erase(0, place + mark.size());
    fail("{}", cause.substr(0, cause.find('\'')));
  }
  fail("HDF5 reports: {}", cause);
}

hid_t native_type(DType dtype) {
  const int nbit = dtype.component_nbit();
  if (dtype.is_floating()) return nbit == 64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
  if (dtype.is_unsigned())
    return nbit == 8    ? H5T_NATIVE_UINT8
           : nbit == 16 ? H5T_NATIVE_UINT16
           : nbit == 32 ? H5T_NATIVE_UINT32
                        : H5T_NATIVE_UINT64;
  return nbit == 8    ? H5T_NATIVE_INT8
         : nbit == 16 ? H5T_NATIVE_INT16
         : nbit == 32 ? H5T_NATIVE_INT32
                      : H5T_NATIVE_INT64;
}

Handle file_access() {
  Handle list(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 10, 7)
  checked(H5Pset_file_locking(list, false, true));
#endif
  return list;
}

Handle dataset_access(Index nchunk, Index chunk_nbyte) {
  Handle list(H5Pcreate(H5P_DATASET_ACCESS));
  checked(
      H5Pset_chunk_cache(list, 16 * std::min<Index>(nchunk, 1 << 16) + 1, nchunk * chunk_nbyte, 1));
  return list;
}

std::pair<Handle, Handle> select(hid_t dataset, const Box& box) {
  Handle part(H5Dget_space(dataset));
  const Sizes extent = sizes_of(box.extent);
  checked(H5Sselect_hyperslab(part, H5S_SELECT_SET, sizes_of(box.begin).data(), nullptr,
                              extent.data(), nullptr));
  return {std::move(part), Handle(H5Screate_simple(box.extent.rank(), extent.data(), nullptr))};
}

}  // namespace bifrost::detail::hdf5

const void* bifrost_module_table() {
  namespace hdf5 = bifrost::detail::hdf5;
  // At exit it would crash on a file that it could not close, as on a full disk.
  H5dont_atexit();
  const hdf5::Turn turn;
  hdf5::register_bitshuffle();
  static const hdf5::Library library{hdf5::open_file, hdf5::create_file, hdf5::create_tree};
  return &library;
}
