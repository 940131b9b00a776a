#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/blocks/monitor/monitor.hpp>
#include <bifrost/blocks/net/net.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/psrdada/psrdada.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/parts.hpp>
#include <bifrost/python/bindings/python_blocks.hpp>

namespace bifrost::python {
namespace {

/// A block that is in no pipeline yet.
struct LooseBlock {
  std::unique_ptr<Block> block;
};

/// Keeps its pipeline alive.
struct AddedBlock {
  std::shared_ptr<Pipeline> pipeline;
  Block* block;

  template <class Kind>
  Kind& as(std::string_view kind) const {
    auto* cast = dynamic_cast<Kind*>(block);
    if (cast == nullptr) detail::fail("{} is not a {} block", block->name(), kind);
    return *cast;
  }
};

/// What a block will say to a request.
class Answer {
 public:
  auto reply() const {
    return [promise = promise_](const auto& answer) { promise->set_value(answer.to_map()); };
  }

  std::optional<Dict> wait(double seconds) const {
    const auto status =
        without_gil([&] { return future_.wait_for(std::chrono::duration<double>(seconds)); });
    return status == std::future_status::ready ? std::optional(from_map(future_.get()))
                                               : std::nullopt;
  }

 private:
  std::shared_ptr<std::promise<Value::Map>> promise_ = std::make_shared<std::promise<Value::Map>>();
  std::shared_future<Value::Map> future_ = promise_->get_future();
};

template <class Type>
Type option(const Value::Map& options, const std::string& name) {
  return detail::concerning(name, [&] { return ParameterType<Type>::read(find(options, name)); });
}

Scope scope_from(const Value::Map& options) {
  using Count = std::optional<Index>;
  return {
      .name = option<std::string>(options, "name"),
      .gulp_nframe = option<Count>(options, "gulp_nframe"),
      .buffer_nframe = option<Count>(options, "buffer_nframe"),
      .buffer_factor = option<Count>(options, "buffer_factor"),
      .core = option<std::optional<std::vector<int>>>(options, "core").value_or(std::vector<int>()),
      .gpu = option<std::optional<int>>(options, "gpu"),
      .fuse = option<std::optional<bool>>(options, "fuse"),
      .guarantee = option<std::optional<bool>>(options, "guarantee"),
      .buffer_nbyte = option<Count>(options, "buffer_nbyte"),
      .added_at = {}};
}

using Failure = std::tuple<nb::str, nb::str, std::optional<nb::any>>;

// The block that failed, the cause, and Python's exception if it was one.
std::optional<Failure> failure_of(const Pipeline& pipeline) {
  try {
    if (const std::exception_ptr first = without_gil([&] { return pipeline.failure(); }))
      std::rethrow_exception(first);
    return std::nullopt;
  } catch (const Cancelled&) {
    return std::nullopt;
  } catch (const BlockError& error) {
    Failure failure{from_text(error.block()), from_text(error.cause()), std::nullopt};
    try {
      std::rethrow_exception(error.original());
    } catch (const nb::python_error& raised) {
      std::get<2>(failure) = nb::borrow<nb::any>(raised.value());
    } catch (...) {
      return failure;
    }
    return failure;
  } catch (const Error&) {
    // No block is to blame, so what `run` throws says it all.
    return std::nullopt;
  }
}

template <class Made>
Made make_registered(const std::string& type, const Dict& arguments) {
  const Value::Map given = detail::concerning(type, [&] { return to_map(arguments); });
  return std::get<Made>(without_gil([&] { return block_type(type).make(given); }));
}

View custom_view(nb::object transform) {
  return views::custom([function = shared_reference(std::move(transform))](const Header& header) {
    const WithGil gil;
    return Header::from_map(to_map(call(*function, {from_map(header.to_map()).ptr()})));
  });
}

void bind_registry(nb::module_& module) {
  module.def("block_types", [] {
    std::vector<Dict> types;
    for (const BlockType& type : block_types()) types.push_back(from_map(type.to_map()));
    return types;
  });
  module.def("load_plugin", [](nb::handle library) { return load_plugin(to_text(library)); });

  nb::class_<View>(module, "HeaderView")
      .def_static("registered", make_registered<View>)
      .def_static("custom", custom_view)
      .def("__call__", [](const View& self, const Dict& header) {
        return from_map(self(Header::from_map(to_map(header))).to_map());
      });
  nb::class_<LooseBlock>(module, "LooseBlock")
      .def_static("registered",
                  [](const std::string& type, const Dict& arguments) {
                    return LooseBlock{make_registered<std::unique_ptr<Block>>(type, arguments)};
                  })
      .def_static(
          "driven",
          [](nb::object driver, const std::string& type, std::optional<int> noutput,
             const std::optional<std::string>& space, bool takes_device_memory, bool has_copies) {
            return LooseBlock{python_block(
                std::move(driver),
                {type, noutput, space ? std::optional(parse_space(*space)) : std::nullopt,
                 takes_device_memory, has_copies})};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg())
      .def_static("psrdada_source",
                  [](const std::string& key, Index gulp_nframe, const std::string& space,
                     bool single, nb::object callback) {
                    const auto header_of =
                        [function = shared_reference(std::move(callback))](const Value::Map& keys) {
                          const WithGil gil;
                          return Header::from_map(to_map(call(*function, {from_map(keys).ptr()})));
                        };
                    return LooseBlock{psrdada_source(
                        {key, gulp_nframe, parse_space(space), single, "", header_of})};
                  })
      .def_prop_ro("output_space", [](const LooseBlock& self) {
        const auto space = self.block ? self.block->output_space() : std::nullopt;
        return space ? std::optional(std::string(to_string(*space))) : std::nullopt;
      });
}

void bind_added_blocks(nb::module_& module) {
  nb::class_<Answer>(module, "Answer").def("wait", &Answer::wait);
  const nb::class_<Stream> stream(module, "Stream");
  nb::class_<AddedBlock>(module, "AddedBlock")
      .def(
          "stream",
          [](const AddedBlock& self, int output, const std::vector<View>& views) {
            Stream seen(*self.block, output);
            for (const View& view : views) seen = seen.through(view);
            return seen;
          },
          nb::keep_alive<0, 1>())
      .def_prop_ro("ncall",
                   [](const AddedBlock& self) { return self.as<PythonCalls>("Python").count(); })
      .def_prop_ro(
          "stop_requested",
          [](const AddedBlock& self) { return self.as<PythonCalls>("Python").stop_requested(); })
      .def_prop_ro("addresses",
                   [](const AddedBlock& self) { return self.as<Capture>("capture").addresses(); })
      .def("request_dump", [](const AddedBlock& self, const Dict& request) {
        const Answer answer;
        without_gil([&, asked = DumpRequest::from_map(to_map(request))] {
          self.as<Dump>("dump").request(asked, answer.reply());
        });
        return answer;
      });
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  bind_registry(module);
  bind_added_blocks(module);
  nb::class_<Pipeline>(module, "Pipeline")
      .def("__init__",
           [](Pipeline* self, nb::handle name, int nthread, Index memory_limit, bool publishes) {
             new (self) Pipeline({.name = to_text(name),
                                  .nthread = nthread,
                                  .memory_limit = memory_limit,
                                  .publish_status = publishes});
           })
      .def("add",
           [](const std::shared_ptr<Pipeline>& self, LooseBlock& loose,
              const std::vector<Stream>& inputs, const Dict& options) {
             const Scope scope = scope_from(to_map(options));
             return AddedBlock{self, without_gil([&] {
                                 return &self->add(std::move(loose.block), inputs, scope);
                               })};
           })
      .def("tap",
           [](Pipeline& self, const Stream& stream) {
             return without_gil([&] { return self.tap(stream); });
           })
      .def("run", [](Pipeline& self) { without_gil([&] { self.run(); }); })
      .def("failure", failure_of)
      .def("has_failed",
           [](const Pipeline& self) {
             return without_gil([&] { return self.failure() != nullptr; });
           })
      .def("shutdown", [](Pipeline& self) { without_gil([&] { self.shutdown(); }); })
      .def("cancel", [](Pipeline& self) { without_gil([&] { self.cancel(); }); })
      .def("status",
           [](const Pipeline& self) {
             return from_map(without_gil([&] { return self.status().to_map(); }));
           })
      .def("dot_graph",
           [](const Pipeline& self) {
             return from_text(without_gil([&] { return self.dot_graph(); }));
           })
      .def("change", [](Pipeline& self, nb::handle block, const Dict& values, double timeout_s) {
        const ChangeRequest request{to_text(block), to_map(values), timeout_s};
        const Answer answer;
        without_gil([&] { self.change(request, answer.reply()); });
        return answer;
      });
  nb::class_<Server>(module, "Server")
      .def(
          "__init__",
          [](Server* self, Pipeline& pipeline, const std::string& listen, const std::string& token,
             const std::vector<std::string>& hosts) {
            new (self) Server(pipeline, {listen, token, hosts});
          },
          nb::keep_alive<1, 2>())
      .def_prop_ro("link", &Server::link);
}

}  // namespace bifrost::python
