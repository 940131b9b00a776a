
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/channelise.hpp>
#include <bifrost/tools/command/job.hpp>
#include <set>

namespace bifrost::command {
namespace {

struct Product {
  Spectrum spectrum;
  std::string file;
};

std::vector<Product> products_of(const SpectrometerArguments& arguments) {
  const std::size_t count = std::max(
      {arguments.nfft.size(), arguments.nint.size(), arguments.pol.size(), arguments.taps.size()});
  const auto entry = [&](const auto& list, std::string_view option, std::size_t i) {
    if (list.size() == 1 || list.size() == count) return list[list.size() == 1 ? 0 : i];
    throw UsageError(fmt::format("{} has {} values for {} product{}: give one, or one for each",
                                 option, list.size(), count, count == 1 ? "" : "s"));
  };
  std::vector<Product> products;
  std::set<std::filesystem::path> files;
  for (std::size_t i = 0; i < count; ++i) {
    std::filesystem::path file = entry(arguments.outputs, "-o", i);
    const std::string extension = detail::lower_case(file.extension().string());
    constexpr std::array known{".fil", ".fits", ".sf", ".h5", ".hdf5", ".fbh5", ".npy", ".png"};
    if (std::ranges::count(known, extension) == 0)
      throw UsageError(
          fmt::format("{}: spectra go to a .fil, .fits, .h5, .npy or .png file", file.string()));
    if (arguments.outputs.size() < count)
      file.replace_extension(fmt::format("{:04}{}", i, file.extension().string()));
    if (!files.insert(absolute(file).lexically_normal()).second) {
      throw UsageError(fmt::format("{} is given for two products", file.string()));
    }
    products.push_back({{entry(arguments.nfft, "--nfft", i), entry(arguments.nint, "--nint", i),
                         entry(arguments.pol, "--pol", i), entry(arguments.taps, "--taps", i)},
                        file});
  }
  return products;
}

}  // namespace

void spectrometer(const SpectrometerArguments& arguments) {
  const std::vector<Product> products = products_of(arguments);
  Input input(arguments.input);
  input.prepare_for_processing();

  Job job(arguments.run);
  const bool on_gpu = job.claim_gpu();
  const BlockChainer source = job.read(input, on_gpu);
  for (const auto& [spectrum, file] : products) {
    const Route route = channelise(input, spectrum, on_gpu);
    BlockChainer chain = source;
    route.add_to(chain);
    if (on_gpu) chain.blocks.copy(Space::cuda_host);
    WriteOptions options{.filename = file};
    if (!input.is_growing) options.expected_nsample = spectrum.nspectrum_in(input.nsample);
    job.write(chain, options, route.header().frame_nbit() / 8);
  }
  job.run();
}

}  // namespace bifrost::command
