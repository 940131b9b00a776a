#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/search/search.hpp>

namespace bifrost {
namespace {

const Registration clean_type =
    Declare<CleanOptions>(
        "clean", BlockKind::transform,
        "Gives each channel mean 0 and variance 1, and zeroes and flags what is invalid.")
        .optional("baseline_s", &CleanOptions::baseline_s,
                  "The span of the running medians; at least 2304 samples", "s")
        .optional("mask_channels", &CleanOptions::mask_channels,
                  "Channels to leave out, such as 0:16,37; the end of a range is not among them")
        .live()
        .optional("mask_mhz", &CleanOptions::mask_mhz, "The same by frequency, such as 1200:1210.5",
                  "MHz")
        .live()
        .optional("mask_sigma", &CleanOptions::mask_sigma,
                  "How unlike its neighbours a channel may stay before it is masked; 0 masks none")
        .optional("zero_dm", &CleanOptions::zero_dm,
                  "Subtract each spectrum's mean, if it has 8 channels or more")
        .made_by(clean_block);

const Registration fdmt_type =
    Declare<FdmtOptions>(
        "fdmt", BlockKind::transform,
        "Turns the frequency axis into one of trial DMs. It takes exactly one limit.")
        .optional("max_dm", &FdmtOptions::max_dm, "What the last trial must reach", "pc cm^-3")
        .optional("max_delay", &FdmtOptions::max_delay,
                  "The number of trials, which are one sample of delay apart")
        .optional("max_diagonal", &FdmtOptions::max_diagonal,
                  "The same, as a multiple of the number of channels")
        .optional("exponent", &FdmtOptions::exponent, "Delay goes as frequency to this power")
        .optional("negative_delays", &FdmtOptions::negative_delays,
                  "Try sweeps that rise in frequency")
        .made_by(fdmt_block);

const Registration dedisperse_type =
    Declare<DedisperseOptions>(
        "dedisperse", BlockKind::transform,
        "Moves each channel by whole samples to match the highest, and adds them.")
        .required("dm", &DedisperseOptions::dm, "The dispersion measure", "pc cm^-3")
        .optional("keep_channels", &DedisperseOptions::keep_channels, "Do not add them")
        .made_by(dedisperse_block);

const Registration search_type =
    Declare<SearchOptions>("search", BlockKind::sink, "Finds dispersed pulses in what clean gives.")
        .optional("max_dm", &SearchOptions::max_dm, "The highest DM", "pc cm^-3")
        .optional("min_snr", &SearchOptions::min_snr,
                  "The threshold; at least 4, and while it runs, at least what it started with")
        .live()
        .optional("max_width_s", &SearchOptions::max_width_s,
                  "The widest boxcar; by default 64 ms, but from 32 to 2048 samples", "s")
        .required("path", &SearchOptions::path, "The folder for candidates.csv and the pictures")
        .optional("pictures", &SearchOptions::pictures, "Draw each candidate")
        .optional("max_delay", &SearchOptions::max_delay,
                  "The longest sweep before the time resolution is halved; by default twice the "
                  "channels, but from 2048 to 8192",
                  "samples")
        .optional("keep_interference", &SearchOptions::keep_interference,
                  "Report even the events that do not look dispersed")
        .optional("dump", &SearchOptions::dump_name,
                  "The name of a dump block, which is asked for each candidate's sweep")
        .optional("dump_min_snr", &SearchOptions::dump_min_snr, "Only for candidates this bright")
        .live()
        .optional("dump_margin_s", &SearchOptions::dump_margin_s, "Before and after the sweep", "s")
        .made_by(search_block);

}  // namespace
}  // namespace bifrost
