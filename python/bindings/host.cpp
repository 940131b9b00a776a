// Cores, GPUs, logs, units and the cache of kernels.

#include <bifrost/blocks/pipeline/proclog.hpp>
#include <bifrost/blocks/ranks/ranks.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/log.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/python/bindings/parts.hpp>

namespace bifrost::python {
namespace {

// Python writes the default stream as 0 or 1, and the driver's explicit name for it is 1.
void* stream_from(std::uintptr_t handle) {
  return reinterpret_cast<void*>(std::max<std::uintptr_t>(handle, 1));
}

void bind_gpus(nb::module_& module) {
  namespace cuda = detail::cuda;
  module.def("gpu_count", [] { return without_gil([] { return gpu_count(); }); });
  module.def("gpu_pci_id", [](int gpu) { return gpu_info(gpu).pci_id; });
  module.def("driver_version", [] {
    return without_gil([] { return cuda::available() ? cuda::runtime().driver->version() : 0; });
  });
  module.def("set_gpu", [](int gpu) { without_gil([&] { set_gpu(gpu); }); });
  module.def("current_gpu", current_gpu);
  module.def("synchronize", [] { without_gil([] { synchronize(); }); });
  module.def("gpu_stream",
             [] { return reinterpret_cast<std::uintptr_t>(without_gil(gpu_stream)); });
  module.def(
      "set_gpu_stream",
      [](std::optional<std::uintptr_t> handle) {
        without_gil(
            [&] { set_gpu_stream(handle ? std::optional(stream_from(*handle)) : std::nullopt); });
      },
      nb::arg().none());
  module.def("await_stream", [](std::uintptr_t handle) {
    without_gil([&] {
      if (cuda::available()) cuda::driver().synchronize_stream(stream_from(handle));
    });
  });
  module.def("sleep_in_waits", [] {
    without_gil([] {
      for (int gpu = 0; gpu < gpu_count(); ++gpu) cuda::runtime().driver->sleep_in_waits(gpu);
    });
  });
}

void bind_logs(nb::module_& module) {
  nb::class_<ProcLog>(module, "ProcLog")
      .def("__init__", [](ProcLog* self, nb::handle name) { new (self) ProcLog(to_text(name)); })
      .def_prop_ro("name", [](const ProcLog& self) { return from_text(self.name()); })
      .def("update",
           [](ProcLog& self, const Dict& values) {
             without_gil([&, map = to_map(values)] { self.update(map); });
           })
      .def("update_text", [](ProcLog& self, nb::handle text) {
        without_gil([&, copy = to_text(text)] { self.update_text(copy); });
      });
  module.def("log_folders", [](int pid) {
    std::vector<std::string> folders;
    for (const auto& entry : detail::log_folders()) {
      if (entry.pid == pid) folders.push_back(entry.path);
    }
    for (const auto& entry : detail::held_status_folders()) {
      if (entry.pid == pid) folders.push_back(entry.path / "logs");
    }
    return folders;
  });
  module.def("notice", [](nb::handle text) { log(Severity::notice, to_text(text)); });
  module.def("warn", [](nb::handle text) { log(Severity::warning, to_text(text)); });
}

}  // namespace

void bind_host(nb::module_& module) {
  bind_gpus(module);
  bind_logs(module);
  module.def("bind_thread", bind_thread);
  module.def("thread_cores", thread_cores);
  module.def("numa_node_of", numa_node_of);
  module.def(
      "this_rank", [] { return without_gil(this_rank); }, "This process's rank in its MPI job.");
  module.def("rank_count", [] { return without_gil(rank_count); }, "1 if no launcher started it.");
  module.def("use_workers", [](const std::vector<int>& cores) {
    without_gil([&] { WorkerPool::use_for_this_thread(cores); });
  });
  module.def("unit_ratio", [](const std::string& from, const std::string& to) {
    const Rational ratio = convert_unit(1, from, to);
    return ratio.to_string();
  });
  module.def("invert_unit", [](const std::string& unit) { return invert_unit(unit); });
  module.def("clear_kernel_cache", [] { without_gil([] { clear_kernel_cache(); }); });
  module.def("kernel_cache", [] {
    const KernelCacheStatus cache = without_gil(kernel_cache_status);
    return from_map({{"folder", cache.folder},
                     {"nbyte", cache.nbyte},
                     {"kernels", Value::List(cache.kernels.begin(), cache.kernels.end())}});
  });
}

}  // namespace bifrost::python
