#include <bifrost/core/host/version.hpp>
#include <bifrost/python/bindings/parts.hpp>

NB_MODULE(_native, module) {
  using namespace bifrost::python;
  module.doc() = "The C++ engine. Use the package's public modules instead.";
  module.attr("VERSION") = BIFROST_VERSION;
  bind_interpreter(module);
  bind_memory(module);
  bind_operations(module);
  bind_functions(module);
  bind_host(module);
  bind_files(module);
  bind_rings(module);
  bind_pipeline(module);
  bind_das(module);
  bind_capture(module);
  bind_transmit(module);
}
