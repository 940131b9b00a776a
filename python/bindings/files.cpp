// Headers of files, for the modules that give them to programs as they are.

#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_header.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/parts.hpp>

namespace bifrost::python {
namespace {

namespace sigproc = detail::sigproc;

sigproc::Catalogue catalogue(bool of_machines) {
  return of_machines ? sigproc::Catalogue::machines : sigproc::Catalogue::telescopes;
}

std::pair<Dict, Index> read_sigproc_header(nb::handle name) {
  const std::string path = to_text(name);
  const detail::InputFile file(path);
  const sigproc::ParsedHeader header = detail::concerning(path, [&] {
    if (!sigproc::matches(file.read_text(0, 64))) detail::fail("it is not a SIGPROC file");
    return sigproc::parse_header(file);
  });
  return {from_map(header.fields), header.nbyte};
}

void read_frames(FileRecording& recording, Index first, const ArrayView& out) {
  const Header& header = recording.header();
  const Index count = out.rank() == 0 ? 0 : out.shape()[0];
  if (first < 0 || first + count > recording.nframe() || out.shape() != header.shape(count) ||
      out.dtype() != header.dtype || !out.is_contiguous() || !out.is_writable() ||
      out.space() == Space::cuda) {
    detail::fail("{} frames of {} from {} do not fit the array or the file", count,
                 header.summary(), first);
  }
  if (count == 0) return;
  recording.will_read({first, first + count});
  without_gil([&] { recording.read(Box::whole(out.shape()).with(0, first, count), out); });
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("read_sigproc_header", read_sigproc_header);
  module.def("format_sigproc_header", [](const Dict& fields) {
    const std::string bytes = sigproc::format_header(to_map(fields));
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("sigproc_name", [](bool of_machines, Index number) {
    return std::string(sigproc::name_of(catalogue(of_machines), number));
  });
  module.def("sigproc_number", [](bool of_machines, const std::string& name) {
    return sigproc::number_of(catalogue(of_machines), name);
  });
  nb::class_<FileRecording>(module, "Recording", "A file that is stored with time slowest.")
      .def_static(
          "open", [](nb::handle name) { return open_files({to_text(name)}).release(); },
          nb::rv_policy::take_ownership)
      .def_prop_ro("header",
                   [](const FileRecording& self) { return from_map(self.header().to_map()); })
      .def_prop_ro("nframe", &FileRecording::nframe)
      .def("read", read_frames);
  module.def("dada_keys", [](const nb::bytes& text) {
    const detail::TextKeys keys = detail::dada::parse_keys({text.c_str(), text.size()});
    return from_map({keys.all().begin(), keys.all().end()});
  });
}

}  // namespace bifrost::python
