#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <set>

namespace bifrost::detail::hdf5 {
namespace {

// Complex numbers and booleans as h5py spells them.
Handle type_in_tree(DType dtype) {
  if (dtype.is_complex()) {
    const std::size_t part_nbyte = dtype.component_nbit() / 8;
    Handle pair(H5Tcreate(H5T_COMPOUND, 2 * part_nbyte));
    checked(H5Tinsert(pair, "r", 0, native_type(dtype)));
    checked(H5Tinsert(pair, "i", part_nbyte, native_type(dtype)));
    return pair;
  }
  if (dtype != DType("u8")) return Handle(H5Tcopy(native_type(dtype)));
  Handle boolean(H5Tenum_create(H5T_NATIVE_INT8));
  for (const std::int8_t value : {0, 1})
    checked(H5Tenum_insert(boolean, value == 0 ? "FALSE" : "TRUE", &value));
  return boolean;
}

class TreeWriter final : public Tree {
 public:
  explicit TreeWriter(const std::string& name) {
    const Turn turn;
    file_ = Handle(H5Fcreate(name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, file_access()));
    linking_ = Handle(H5Pcreate(H5P_LINK_CREATE));
    checked(H5Pset_create_intermediate_group(linking_, 1));
  }

  void put(const std::string& name, const Value& value) override {
    if (value.is_integer()) {
      const std::int64_t number = value.as_integer();
      return put_array(name, {&number, "i64", {}});
    }
    if (value.is_number()) {
      const double number = value.as_number();
      return put_array(name, {&number, "f64", {}});
    }
    Shape shape;
    Value::List texts{value};
    while (texts.front().is_list()) {
      shape.push_back(std::ssize(texts.front().as_list()));
      for (const Value& list : std::exchange(texts, {}))
        texts.insert(texts.end(), list.as_list().begin(), list.as_list().end());
    }
    std::size_t width = 1;
    for (const Value& text : texts) width = std::max(width, text.as_text().size());
    std::string bytes;
    for (const Value& text : texts)
      bytes += text.as_text() + std::string(width - text.as_text().size(), '\0');
    const Turn turn;
    const Handle type(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(type, width));
    checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
    write_whole(name, type, shape, bytes.data());
  }

  void put_array(const std::string& name, const ArrayView& array) override {
    const Turn turn;
    write_whole(name, type_in_tree(array.dtype()), array.shape(), array.data());
  }

  void append(const std::string& name, const ArrayView& rows) override {
    const Turn turn;
    if (!growing_.contains(name)) growing_.emplace(name, start(name, rows));
    Growing& dataset = growing_.at(name);
    if (rows.size() == 0) return;
    const Box box = Box::whole(rows.shape()).with(0, dataset.nrow, rows.shape()[0]);
    Sizes extent = sizes_of(rows.shape());
    extent[0] = dataset.nrow = box.end(0);
    checked(H5Dset_extent(dataset.handle, extent.data()));
    const auto [part, dense] = select(dataset.handle, box);
    checked(H5Dwrite(dataset.handle, dataset.type, dense, part, H5P_DEFAULT, rows.data()));
  }

  void flush() override {
    const Turn turn;
    checked(H5Fflush(file_, H5F_SCOPE_LOCAL));
  }

  void close() override {
    const Turn turn;
    for (auto& [name, dataset] : growing_) checked(H5Dclose(dataset.handle.release()));
    checked(H5Fclose(file_.release()));
  }

 private:
  struct Growing {
    Handle type;
    Handle handle;
    Index nrow = 0;
  };

  void write_whole(const std::string& name, hid_t type, const Shape& shape, const void* data) {
    const Handle space(H5Screate_simple(shape.rank(), sizes_of(shape).data(), nullptr));
    const Handle dataset(whole_.insert(name).second ? H5Dcreate2(file_, name.c_str(), type, space,
                                                                 linking_, H5P_DEFAULT, H5P_DEFAULT)
                                                    : H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
    checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
  }

  Growing start(const std::string& name, const ArrayView& rows) const {
    constexpr Index chunk_size = 1 << 14;
    Shape shape = rows.shape();
    shape[0] = 1;
    shape[0] =
        std::max<Index>(1, (shape.rank() > 2 ? chunk_size : chunk_size / 16) / shape.product());
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_chunk(creation, shape.rank(), sizes_of(shape).data()));
    shape[0] = 0;
    Sizes most = sizes_of(shape);
    most[0] = H5S_UNLIMITED;
    const Handle space(H5Screate_simple(shape.rank(), sizes_of(shape).data(), most.data()));
    Handle type = type_in_tree(rows.dtype());
    Handle dataset(H5Dcreate2(file_, name.c_str(), type, space, linking_, creation, H5P_DEFAULT));
    return {std::move(type), std::move(dataset)};
  }

  Handle file_;
  Handle linking_;
  std::set<std::string> whole_;
  std::map<std::string, Growing> growing_;
};

}  // namespace

std::unique_ptr<Tree> create_tree(const std::string& file) {
  return std::make_unique<TreeWriter>(file);
}

}  // namespace bifrost::detail::hdf5
