#pragma once

#include <bifrost/blocks/das/command.hpp>
#include <bifrost/core/ops/bands/bands.cuh>
#include <bifrost/core/ops/map/map.hpp>

// The tables of built-in commands, and what their rows are made of.
namespace bifrost::das {

std::vector<Command> pointwise_commands();
std::vector<Command> arranging_commands();
std::vector<Command> reducing_commands();
std::vector<Command> spectral_commands();
/// Those that the pipeline itself carries out: the copies and the writers.
std::vector<Command> structural_commands();

/// Why a command of distpy's is absent, and what to do; empty for any other name.
std::string advice_for_absent(std::string_view name);

/// The bands of rms_from_fft or multiple_calcs.
std::vector<detail::gpu::Band> bands_of(std::string_view command, const Call& call, bool warns);
/// Appends what makes distpy's level of the true one, if the call asks for that.
void add_compat_level(Plan& plan, std::string_view command, const Call& call);
bool is_band_level(std::string_view command, const Value::Map& arguments);

/// A command that runs on both devices, and fuses if it is given one input.
Command built_in(std::string name, std::string summary, std::vector<Command::Argument> arguments,
                 std::function<Step(const Call&)> plan, int least_gathered = 0,
                 int most_gathered = 0);
/// The same for one that needs all of a chunk at once.
Command unfused(Command command);

/// `code` gives `y` for each element `x`.
Step mapped(const Field& result, const std::string& code, const MapValues& arrays = {});

/// For work that needs all of each line along one axis. It gets some of the lines, as arrays with
/// that axis last.
using LineWork = std::function<void(const ArrayView& in, const ArrayView& out)>;
Step by_lines(const Field& result, int axis, LineWork work);

/// Makes a column of a step's single row.
Step as_column(Step step);

/// A number as code spells it, in the precision of that type.
std::string literal(double number, DType dtype);

void require_real(const Field& field);

}  // namespace bifrost::das
