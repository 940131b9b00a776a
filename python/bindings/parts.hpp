#pragma once

#include <bifrost/python/bindings/memory.hpp>

namespace bifrost::python {

void bind_operations(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_das(nb::module_& module);
void bind_host(nb::module_& module);
void bind_files(nb::module_& module);
void bind_rings(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_capture(nb::module_& module);
void bind_transmit(nb::module_& module);

}  // namespace bifrost::python
