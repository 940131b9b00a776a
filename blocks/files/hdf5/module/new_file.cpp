#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost::detail::hdf5 {
namespace {

void put_attribute(hid_t object, const char* name, hid_t type, hid_t space, const void* value) {
  checked(H5Awrite(Handle(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT)), type,
                   value));
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, H5T_VARIABLE));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

void put_attributes(hid_t object, const Value::Map& attributes) {
  const Handle scalar(H5Screate(H5S_SCALAR));
  for (const auto& [name, value] : attributes) {
    if (value.is_integer()) {
      const std::int64_t number = value.as_integer();
      put_attribute(object, name.c_str(), H5T_NATIVE_INT64, scalar, &number);
    } else if (value.is_number()) {
      const double number = value.as_number();
      put_attribute(object, name.c_str(), H5T_NATIVE_DOUBLE, scalar, &number);
    } else if (value.is_text()) {
      const char* text = value.as_text().c_str();
      put_attribute(object, name.c_str(), text_type(), scalar, static_cast<const void*>(&text));
    }
  }
}

class FileWriter final : public Writer {
 public:
  FileWriter(const std::string& name, const NewFile& plan)
      : shape_{0, plan.nfeed, plan.nchan}, chunk_nframe_(plan.chunk[0]) {
    const Turn turn;
    file_ = Handle(H5Fcreate(name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, file_access()));
    put_attributes(file_, {{"CLASS", "FILTERBANK"}, {"VERSION", "1.0"}});

    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_chunk(creation, 3, sizes_of(plan.chunk).data()));
    const std::array<unsigned, 2> usual_blocks_in_lz4{0, lz4};
    if (plan.compress)
      checked(H5Pset_filter(creation, bitshuffle_filter, H5Z_FLAG_MANDATORY, 2,
                            usual_blocks_in_lz4.data()));
    else
      checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    Sizes most = sizes_of(shape_);
    most[0] = H5S_UNLIMITED;
    const Handle space(H5Screate_simple(3, sizes_of(shape_).data(), most.data()));
    const Index ncached = plan.compress ? 2 * plan.nfeed * divide_up(plan.nchan, plan.chunk[2]) : 0;
    data_ = Handle(H5Dcreate2(file_, "data", native_type(plan.dtype), space, H5P_DEFAULT, creation,
                              dataset_access(ncached, nbyte_of(plan.dtype, plan.chunk))));
    put_attributes(data_, plan.attributes);
    const std::array<const char*, 3> labels{"time", "feed_id", "frequency"};
    const hsize_t nlabel = labels.size();
    put_attribute(data_, "DIMENSION_LABELS", text_type(),
                  Handle(H5Screate_simple(1, &nlabel, nullptr)),
                  static_cast<const void*>(labels.data()));
    checked(H5Fflush(file_, H5F_SCOPE_LOCAL));
  }

  void append(const ArrayView& frames) override {
    const Turn turn;
    // What has been flushed outlives a kill. A compressed chunk must be whole by then.
    const Index nframe = frames.shape()[0];
    const Index nwhole = std::max<Index>(0, nframe - (shape_[0] + nframe) % chunk_nframe_);
    if (nwhole > 0) {
      extend_by(frames.slice(0, 0, nwhole));
      checked(H5Fflush(file_, H5F_SCOPE_LOCAL));
    }
    if (nwhole < nframe) extend_by(frames.slice(0, nwhole, nframe));
  }

  void close() override {
    const Turn turn;
    checked(H5Dclose(data_.release()));
    checked(H5Fclose(file_.release()));
  }

 private:
  void extend_by(const ArrayView& frames) {
    const Box box{{shape_[0], 0, 0}, frames.shape()};
    shape_[0] = box.end(0);
    checked(H5Dset_extent(data_, sizes_of(shape_).data()));
    const auto [part, dense] = select(data_, box);
    checked(H5Dwrite(data_, native_type(frames.dtype()), dense, part, H5P_DEFAULT, frames.data()));
  }

  Shape shape_;
  Index chunk_nframe_;
  Handle file_;
  Handle data_;
};

}  // namespace

std::unique_ptr<Writer> create_file(const std::string& file, const NewFile& plan) {
  return std::make_unique<FileWriter>(file, plan);
}

}  // namespace bifrost::detail::hdf5
