#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>
#include <set>

namespace bifrost::command {
namespace {

using detail::fail;

struct Product {
  Index nfft;
  Index nint;
  std::string pol;
  std::string file;
};

std::vector<Product> products_of(const SpectrometerArguments& arguments) {
  const std::size_t count =
      std::max({arguments.nfft.size(), arguments.nint.size(), arguments.pol.size()});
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
    if (extension != ".fil" && extension != ".npy" && extension != ".png") {
      throw UsageError(fmt::format("{}: spectra go to a .fil, .npy or .png file", file.string()));
    }
    if (arguments.outputs.size() < count)
      file.replace_extension(fmt::format("{:04}{}", i, file.extension().string()));
    if (!files.insert(absolute(file).lexically_normal()).second) {
      throw UsageError(fmt::format("{} is given for two products", file.string()));
    }
    products.push_back({entry(arguments.nfft, "--nfft", i), entry(arguments.nint, "--nint", i),
                        entry(arguments.pol, "--pol", i), file});
  }
  return products;
}

Index length_of(const Header& header, const char* label) {
  return header.has_axis(label) ? header.axis(label).length : 1;
}

void check(const Input& input, const Product& product) {
  const Header& header = input.samples;
  const Index nchan = length_of(header, "freq");
  const Index npol = length_of(header, "pol");
  if (find(header.keys, "encoding") == Value("offset_binary"))
    fail("{}: it holds offset-binary codes, whose offset would be a false line", input.name);
  if (!header.dtype.is_complex() && nchan > 1) {
    fail("{}: it holds powers in {} channels, but the spectrometer needs voltages or sound",
         input.name, nchan);
  }
  if (header.shape(1).product() != nchan * npol) {
    fail("{}: {} is not samples by channel and polarisation", input.name, header.summary());
  }
  if (!header.axis("time").scale)
    fail("{}: it does not state its sample rate: give --sample-rate", input.name);
  if (product.pol != "I" && npol != 2) {
    fail("{}: --pol {} needs 2 polarisations, but it has {}", input.name, product.pol, npol);
  }
  if (input.nsample / product.nfft < product.nint) {
    fail("{}: it has {} samples a channel, too few for one spectrum of --nfft {} and --nint {}",
         input.name, input.nsample, product.nfft, product.nint);
  }
}

// Gives any input the axes [time, freq, pol]. A band that the file does not place starts at 0.
Header with_standard_axes(Header header) {
  const bool placed =
      header.dtype.is_complex() && header.has_axis("freq") && header.axis("freq").scale;
  const Axis times = header.axis("time");
  const Rational centre =
      header.dtype.is_complex() ? detail::band_from_keys(header).value_or(Scale{0, 0}).offset : 0;
  const Axis unplaced{"freq", length_of(header, "freq"),
                      Scale{centre, 1 / (times.scale_in("s").step * 1'000'000)}, "MHz"};
  header.axes = {times, placed ? header.axis("freq") : unplaced, {"pol", length_of(header, "pol")}};
  return header;
}

// Fine channels divide the stated width of a coarse one, even if the sample time suggests another.
void fit_fine_channels(BlockChainer& chain, const Input& input, Index nfft) {
  const Header header = with_standard_axes(input.samples);
  const Rational width = header.axis("freq").scale_in("MHz").step;
  const Rational rate = 1 / (header.axis("time").scale_in("s").step * 1'000'000);
  if (width.abs() == rate) return;
  detail::warn(
      "{}: its channels are {} MHz wide but sampled at {} MHz; fine channels follow the width",
      input.name, width.abs().to_double(), rate.to_double());
  chain.views.reinterpret_axis("fine_freq", std::nullopt,
                               Scale{-width / nfft * (nfft / 2), width / nfft}, "MHz");
}

void add_product(Job& job, BlockChainer chain, const Input& input, const Product& product,
                 bool on_gpu) {
  const Index nchan = length_of(input.samples, "freq");
  const Index npol = length_of(input.samples, "pol");
  const Index spectrum_nbyte = 4 * nchan * product.nfft;
  input.add_sample_view(chain);
  if (nchan > 1 && npol > 1 && input.samples.index_of("pol") < input.samples.index_of("freq")) {
    chain.views.custom([](Header header) {
      header.axes = {header.axis("time"), header.axis("pol"), header.axis("freq")};
      return header;
    });
    chain.blocks.transpose({"time", "freq", "pol"});
  }
  chain.views.custom(with_standard_axes);
  chain.views.split_axis("time", product.nfft, "fine_time");
  chain.blocks.fft({.axes = {"fine_time"},
                    .axis_labels = {"fine_freq"},
                    .apply_fftshift = input.samples.dtype.is_complex()},
                   // Unfused, a whole GUPPI block at a time would be far too much for the cache.
                   {.gulp_nframe = gulp_for(npol * spectrum_nbyte / 2, on_gpu)});
  if (npol > 2) {
    chain.blocks.reduce({.axis = "pol", .op = "pwrsum"});
  } else {
    chain.blocks.detect(product.pol == "I"      ? "stokes_i"
                        : product.pol == "IQUV" ? "stokes"
                                                : "coherence");
  }
  chain.blocks.accumulate(product.nint, "f32");
  chain.blocks.transpose({"time", "pol", "freq", "fine_freq"});
  if (on_gpu) chain.blocks.copy(Space::cuda_host);
  fit_fine_channels(chain, input, product.nfft);
  chain.views.merge_axes("freq", "fine_freq");
  job.write(chain, {.filename = product.file}, (product.pol == "I" ? 1 : 4) * spectrum_nbyte);
}

}  // namespace

void spectrometer(const SpectrometerArguments& arguments) {
  const std::vector<Product> products = products_of(arguments);
  Input input(arguments.input);
  for (const Product& product : products) check(input, product);

  Job job(arguments.run);
  BlockChainer chain(job.pipeline());
  const bool on_gpu = job.claim_gpu();
  const Header stored = input.recording->header();
  chain.blocks.read_recording(std::move(input.recording));
  if (on_gpu) {
    chain.blocks.copy(Space::cuda,
                      {.gulp_nframe = gulp_for(nbyte_of(stored.dtype, stored.shape(1)), true)});
  }
  for (const Product& product : products) add_product(job, chain, input, product, on_gpu);
  job.run();
}

}  // namespace bifrost::command
