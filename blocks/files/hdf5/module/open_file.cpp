#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::hdf5 {
namespace {

// If that fails too, the usual way gives the better reason.
hid_t open_beside_its_writer(const std::string& name, hid_t access) {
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

class OpenFile final : public File {
 public:
  explicit OpenFile(const std::string& name) {
    const Turn turn;
    const Handle access = file_access();
    const hid_t opened = H5Fopen(name.c_str(), H5F_ACC_RDONLY, access);
    file_ = Handle(opened < 0 ? open_beside_its_writer(name, access) : opened);
  }

  bool has(const std::string& path) const override {
    const Turn turn;
    for (std::size_t end = 0; end != std::string::npos;) {
      const std::string part = path.substr(0, end = path.find('/', end + 1));
      if (H5Lexists(file_, part.c_str(), H5P_DEFAULT) <= 0) return false;
      H5L_info_t link{};
      if (H5Lget_info(file_, part.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
        fail("its {} is a link, which is not followed", part);
    }
    return true;
  }

  Value::Map attributes(const std::string& path) const override {
    const Turn turn;
    return read_attributes(Handle(H5Oopen(file_, required(path), H5P_DEFAULT)), true);
  }

  std::unique_ptr<Dataset> dataset(const std::string& path) const override {
    return open_dataset(file_, required(path));
  }

  std::vector<double> column(const std::string& path, int field) const override {
    constexpr hssize_t most_rows = 1 << 24;
    const Turn turn;
    const Handle table(H5Dopen2(file_, required(path), H5P_DEFAULT));
    const Handle stored(H5Dget_type(table));
    const hssize_t nrow = H5Sget_simple_extent_npoints(Handle(H5Dget_space(table)));
    if (H5Tget_class(stored) != H5T_COMPOUND || H5Tget_nmembers(stored) <= field ||
        nrow > most_rows)
      fail("its {} is not a table of at least {} fields", path, field + 1);
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(stored, field),
                                                        H5free_memory);
    const Handle wanted(H5Tcreate(H5T_COMPOUND, sizeof(double)));
    checked(H5Tinsert(wanted, name.get(), 0, H5T_NATIVE_DOUBLE));
    std::vector<double> values(checked(nrow));
    if (nrow > 0) checked(H5Dread(table, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    return values;
  }

 private:
  const char* required(const std::string& path) const {
    if (!has(path)) fail("it has no {}", path);
    return path.c_str();
  }

  Handle file_;
};

}  // namespace

std::unique_ptr<File> open_file(const std::string& file) {
  return std::make_unique<OpenFile>(file);
}

}  // namespace bifrost::detail::hdf5
