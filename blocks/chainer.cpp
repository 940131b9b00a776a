#include <bifrost/blocks/chainer.hpp>
#include <bifrost/blocks/dsp/butterworth_block.hpp>
#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/simulate/simulate_block.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {

BlockChainer& BlockChainer::operator=(const BlockChainer& other) {
  if (this == &other) return *this;
  pipeline_ = other.pipeline_;
  end_ = other.end_;
  return *this;
}

const Stream& BlockChainer::stream() const {
  if (!end_) detail::fail("the chain is empty: start it with a source");
  return *end_;
}

Block& BlockChainer::add(std::unique_ptr<Block> block, const Scope& scope) {
  const auto* multi = dynamic_cast<const MultiBlock*>(block.get());
  const bool reads = detail::takes_input(*block);
  Block& added = pipeline_->add(std::move(block),
                                reads ? std::vector{stream()} : std::vector<Stream>(), scope);
  if (multi == nullptr || multi->noutput() > 0) end_ = added;
  return added;
}

void BlockChainer::add(std::string_view type, const Value::Map& arguments, const Scope& scope) {
  BlockType::Made made = block_type(type).make(arguments);
  if (auto* block = std::get_if<std::unique_ptr<Block>>(&made)) {
    add(std::move(*block), scope);
  } else {
    view(std::get<View>(std::move(made)));
  }
}

Block& BlockChainer::Blocks::read_file(const Paths& files, const ReadOptions& options,
                                       const Scope& scope) {
  return chain_.add(detail::file_source(nullptr, files, options), scope);
}

Block& BlockChainer::Blocks::read_guppi_raw(const Paths& files, const ReadOptions& options,
                                            const Scope& scope) {
  return chain_.add(detail::file_source(&detail::guppi_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_sigproc(const Paths& files, const ReadOptions& options,
                                          const Scope& scope) {
  return chain_.add(detail::file_source(&detail::sigproc_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_wav(const Paths& files, const ReadOptions& options,
                                      const Scope& scope) {
  return chain_.add(detail::file_source(&detail::wav_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_npy(const Paths& files, const ReadOptions& options,
                                      const Scope& scope) {
  return chain_.add(detail::file_source(&detail::npy_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_dada(const Paths& files, const ReadOptions& options,
                                       const Scope& scope) {
  return chain_.add(detail::file_source(&detail::dada_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_vdif(const Paths& files, const ReadOptions& options,
                                       const Scope& scope) {
  return chain_.add(detail::file_source(&detail::vdif_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_lwa(const Paths& files, const ReadOptions& options,
                                      const Scope& scope) {
  return chain_.add(detail::file_source(&detail::lwa_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_psrfits(const Paths& files, const ReadOptions& options,
                                          const Scope& scope) {
  return chain_.add(detail::file_source(&detail::psrfits_format(), files, options), scope);
}

Block& BlockChainer::Blocks::read_fbh5(const Paths& files, const ReadOptions& options,
                                       const Scope& scope) {
  return chain_.add(detail::file_source(&detail::fbh5_format(), files, options), scope);
}

Block& BlockChainer::Blocks::binary_read(const Paths& files, Index gulp_size, Index gulp_nframe,
                                         DType dtype, const Scope& scope) {
  return chain_.add(detail::file_source(&detail::binary_format(), files,
                                        detail::binary_options(gulp_size, gulp_nframe, dtype)),
                    scope);
}

Block& BlockChainer::Blocks::read_audio(const AudioOptions& options, const Scope& scope) {
  return chain_.add(audio_block(options), scope);
}

Block& BlockChainer::Blocks::deserialize(const Paths& files, const ReadOptions& options,
                                         const Scope& scope) {
  return chain_.add(detail::file_source(&detail::serialize_format(), files, options), scope);
}

Capture& BlockChainer::Blocks::capture(const CaptureOptions& options, const Scope& scope) {
  return static_cast<Capture&>(chain_.add(capture_block(options), scope));
}

Block& BlockChainer::Blocks::read_recording(std::unique_ptr<Recording> recording,
                                            const Scope& scope) {
  return chain_.add(detail::recording_source(std::move(recording)), scope);
}

Block& BlockChainer::Blocks::simulate(const SimulateOptions& options, const Scope& scope) {
  return chain_.add(detail::simulate_block(options), scope);
}

Block& BlockChainer::Blocks::copy(std::optional<Space> space, const Scope& scope) {
  return chain_.add(detail::copy_block(space), scope);
}

Block& BlockChainer::Blocks::unpack(const UnpackOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("unpack", options), scope);
}

Block& BlockChainer::Blocks::decode_levels(const Scope& scope) {
  return chain_.add(detail::decode_levels_block(), scope);
}

Block& BlockChainer::Blocks::quantize(DType dtype, double scale, const Scope& scope) {
  return chain_.add(detail::quantize_block({dtype, scale}), scope);
}

Block& BlockChainer::Blocks::transpose(const std::vector<AxisRef>& axes, const Scope& scope) {
  return chain_.add(detail::operation_block("transpose", TransposeOptions{axes}), scope);
}

Block& BlockChainer::Blocks::reverse(const std::vector<AxisRef>& axes, const Scope& scope) {
  return chain_.add(detail::operation_block("reverse", ReverseOptions{axes}), scope);
}

Block& BlockChainer::Blocks::slice(const SliceOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("slice", options), scope);
}

Block& BlockChainer::Blocks::fft(const FftOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("fft", options), scope);
}

Block& BlockChainer::Blocks::fftshift(const FftShiftOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("fftshift", options), scope);
}

Block& BlockChainer::Blocks::detect(const std::string& mode, const std::optional<AxisRef>& axis,
                                    const Scope& scope) {
  return chain_.add(detail::operation_block("detect", DetectOptions{mode, axis}), scope);
}

Block& BlockChainer::Blocks::reduce(const ReduceOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("reduce", options), scope);
}

Block& BlockChainer::Blocks::accumulate(Index nframe, std::optional<DType> dtype,
                                        const Scope& scope) {
  return chain_.add(detail::operation_block("accumulate", AccumulateOptions{nframe, dtype}), scope);
}

Block& BlockChainer::Blocks::scrunch(Index factor, const Scope& scope) {
  return chain_.add(detail::operation_block("scrunch", ScrunchOptions{factor}), scope);
}

Block& BlockChainer::Blocks::map(const std::string& code, const MapBlockOptions& options,
                                 const Scope& scope) {
  return chain_.add(map_block(code, options), scope);
}

Block& BlockChainer::Blocks::clean(const CleanOptions& options, const Scope& scope) {
  return chain_.add(clean_block(options), scope);
}

Block& BlockChainer::Blocks::fdmt(const FdmtOptions& options, const Scope& scope) {
  return chain_.add(fdmt_block(options), scope);
}

Block& BlockChainer::Blocks::dedisperse(const DedisperseOptions& options, const Scope& scope) {
  return chain_.add(dedisperse_block(options), scope);
}

Block& BlockChainer::Blocks::coherent_dedisperse(const CoherentDedisperseOptions& options,
                                                 const Scope& scope) {
  return chain_.add(coherent_dedisperse_block(options), scope);
}

Block& BlockChainer::Blocks::fold(const FoldOptions& options, const Scope& scope) {
  return chain_.add(fold_block(options), scope);
}

Block& BlockChainer::Blocks::search(const SearchOptions& options, const Scope& scope) {
  return chain_.add(search_block(options), scope);
}

Block& BlockChainer::Blocks::butterworth(const ButterworthOptions& options, const Scope& scope) {
  return chain_.add(detail::butterworth_block(options), scope);
}

Block& BlockChainer::Blocks::band_energy(const BandEnergyOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("band_energy", options), scope);
}

Block& BlockChainer::Blocks::fk_filter(const FkFilterOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("fk_filter", options), scope);
}

Block& BlockChainer::Blocks::fir(const FirOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("fir", options), scope);
}

Block& BlockChainer::Blocks::polyphase(const PolyphaseOptions& options, const Scope& scope) {
  return chain_.add(detail::operation_block("polyphase", options), scope);
}

Block& BlockChainer::Blocks::correct(const CorrectOptions& options, const Scope& scope) {
  return chain_.add(correct_block(options), scope);
}

Block& BlockChainer::Blocks::correlate(const CorrelateOptions& options, const Scope& scope) {
  return chain_.add(correlate_block(options), scope);
}

Block& BlockChainer::Blocks::convert_visibilities(const std::string& fmt, const Scope& scope) {
  return chain_.add(
      detail::operation_block("convert_visibilities", ConvertVisibilitiesOptions{fmt}), scope);
}

Block& BlockChainer::Blocks::beamform(const BeamformOptions& options, const Scope& scope) {
  return chain_.add(beamform_block(options), scope);
}

Block& BlockChainer::Blocks::image(const ImageOptions& options, const Scope& scope) {
  return chain_.add(image_block(options), scope);
}

Block& BlockChainer::Blocks::print_header(const Scope& scope) {
  return chain_.add(detail::print_header_block(), scope);
}

Block& BlockChainer::Blocks::write_file(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::format_for_extension(options.filename).make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_guppi_raw(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::guppi_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_sigproc(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::sigproc_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_wav(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::wav_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_npy(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::npy_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_waterfall(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::waterfall_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_dada(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::dada_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_vdif(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::vdif_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_psrfits(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::psrfits_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_fbh5(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::fbh5_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::write_uvh5(const WriteUvh5Options& options, const Scope& scope) {
  return chain_.add(write_uvh5_block(options), scope);
}

Block& BlockChainer::Blocks::write_image(const WriteImageOptions& options, const Scope& scope) {
  return chain_.add(write_image_block(options), scope);
}

Block& BlockChainer::Blocks::binary_write(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::binary_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::serialize(const WriteOptions& options, const Scope& scope) {
  return chain_.add(detail::serialize_format().make_sink(options), scope);
}

Block& BlockChainer::Blocks::read_psrdada_buffer(const ReadPsrdadaOptions& options,
                                                 const Scope& scope) {
  return chain_.add(psrdada_source(options), scope);
}

Block& BlockChainer::Blocks::write_psrdada_buffer(const WritePsrdadaOptions& options,
                                                  const Scope& scope) {
  return chain_.add(psrdada_sink(options), scope);
}

Block& BlockChainer::Blocks::share(const ShareOptions& options, const Scope& scope) {
  return chain_.add(share_block(options), scope);
}

Block& BlockChainer::Blocks::attach(const AttachOptions& options, const Scope& scope) {
  return chain_.add(attach_block(options), scope);
}

Block& BlockChainer::Blocks::send(const SendOptions& options, const Scope& scope) {
  return chain_.add(send_block(options), scope);
}

Block& BlockChainer::Blocks::scatter(const ScatterOptions& options, const Scope& scope) {
  return chain_.add(scatter_block(options), scope);
}

Block& BlockChainer::Blocks::receive(const ReceiveOptions& options, const Scope& scope) {
  return chain_.add(receive_block(options), scope);
}

Block& BlockChainer::Blocks::gather(const GatherOptions& options, const Scope& scope) {
  return chain_.add(gather_block(options), scope);
}

Block& BlockChainer::Blocks::corner_turn(const CornerTurnOptions& options, const Scope& scope) {
  return chain_.add(corner_turn_block(options), scope);
}

Block& BlockChainer::Blocks::transmit(const TransmitOptions& options, const Scope& scope) {
  return chain_.add(transmit_block(options), scope);
}

Block& BlockChainer::Blocks::scope(const ScopeOptions& options, const Scope& scope) {
  return chain_.add(scope_block(options), scope);
}

Dump& BlockChainer::Blocks::dump(const DumpOptions& options, const Scope& scope) {
  return static_cast<Dump&>(chain_.add(dump_block(options), scope));
}

}  // namespace bifrost
