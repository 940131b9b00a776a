#include <bifrost/blocks/das/npy_files.hpp>
#include <bifrost/blocks/files/foreign.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::das {

std::pair<detail::StoredArray, Shape> locate_npy(const detail::InputFile& file) {
  if (file.size() == 0) detail::fail("the file is empty");
  detail::refuse_foreign(file);
  if (!detail::npy::matches(file.read_text(0, 16))) detail::fail("it is not a .npy file");
  const detail::npy::ArrayHeader header = detail::npy::parse_header(file);
  if (const Index wanted = nbyte_of(header.dtype, header.shape);
      file.size() - header.nbyte < wanted) {
    detail::fail("the file is cut short: it has {} of its {} bytes of samples",
                 file.size() - header.nbyte, wanted);
  }
  Shape order = detail::natural_order(header.shape.rank());
  if (header.fortran_order) std::ranges::reverse(order);
  return {{header.dtype, header.nbyte, detail::dense_strides(header.shape, order), false,
           header.big_endian},
          header.shape};
}

Array load_npy(const std::filesystem::path& path) {
  const detail::InputFile file(path);
  return detail::concerning(path.string(), [&] {
    const auto [stored, shape] = locate_npy(file);
    Array array(stored.dtype, shape);
    stored.read(file, Shape::filled(shape.rank(), 0), array);
    return array;
  });
}

void save_npy(const std::filesystem::path& path, const ArrayView& array) {
  detail::OutputFile file(path);
  file.write(detail::npy::format_header(array.dtype(), array.shape()));
  file.write(array.data(), array.nbyte());
  file.commit();
}

}  // namespace bifrost::das
