#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/das/witsml.hpp>

namespace bifrost::das {

std::vector<Command> structural_commands() {
  const auto unchanged = [](const Call& call) { return Step{call.inputs[0]}; };
  const auto logged = [](const Call& call) {
    const WitsmlLog checked(call, true);
    return Step{call.inputs[0]};
  };
  const auto writer = [](const char* extension, Command command) {
    command.extension = extension;
    command.runs_on_gpu = false;
    return command;
  };
  return {
      built_in("to_gpu", "`x` on the GPU, if there is one", {}, unchanged),
      built_in("from_gpu", "`x` on the host", {}, unchanged),
      writer(".npy", built_in("write_npy",
                              "`x`, which it saves with its `measured_depth.npy` and `time.npy`",
                              {{"directory_out"}}, unchanged)),
      writer(".fbe", built_in("write_witsml",
                              "`x`. It writes a log of `g`, if given, and of a column for each "
                              "entry of `low_freq`. The limits only name the curves",
                              {{"directory_out"},
                               {"low_freq", Value::List{0}},
                               {"high_freq", Value::List{1}},
                               {"labels", Value::List{}},
                               {"data_style", "NONE"}},
                              logged, 0, 1)),
  };
}

}  // namespace bifrost::das
