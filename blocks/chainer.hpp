#pragma once

#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/dsp/map_block.hpp>
#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/monitor/monitor.hpp>
#include <bifrost/blocks/net/net.hpp>
#include <bifrost/blocks/pipeline/lambda_blocks.hpp>
#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/blocks/psrdada/psrdada.hpp>
#include <bifrost/blocks/pulsar/pulsar.hpp>
#include <bifrost/blocks/ranks/ranks.hpp>
#include <bifrost/blocks/search/search.hpp>
#include <bifrost/blocks/shared/sharing.hpp>
#include <bifrost/blocks/simulate/simulate.hpp>
#include <bifrost/blocks/sound/audio.hpp>
#include <bifrost/core/ops/operations.hpp>

namespace bifrost {

/// Builds a chain: each block reads what the one before it wrote. A source starts afresh, a sink
/// leaves the end of the chain where it was, and a copy of the chainer starts a branch.
class BlockChainer {
 public:
  explicit BlockChainer(Pipeline& pipeline) : pipeline_(&pipeline) {}
  BlockChainer(Pipeline& pipeline, Stream start) : pipeline_(&pipeline), end_(std::move(start)) {}
  BlockChainer(const BlockChainer& other) : pipeline_(other.pipeline_), end_(other.end_) {}
  BlockChainer& operator=(const BlockChainer& other);

  /// The built-in blocks. docs/blocks.md describes them.
  class Blocks {
   public:
    Block& read_file(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_guppi_raw(const Paths& files, const ReadOptions& options = {},
                          const Scope& scope = {});
    Block& read_sigproc(const Paths& files, const ReadOptions& options = {},
                        const Scope& scope = {});
    Block& read_wav(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_npy(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_dada(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_vdif(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_lwa(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& read_psrfits(const Paths& files, const ReadOptions& options = {},
                        const Scope& scope = {});
    Block& read_fbh5(const Paths& files, const ReadOptions& options = {}, const Scope& scope = {});
    Block& binary_read(const Paths& files, Index gulp_size, Index gulp_nframe, DType dtype,
                       const Scope& scope = {});
    Block& read_audio(const AudioOptions& options = {}, const Scope& scope = {});
    Block& deserialize(const Paths& files, const ReadOptions& options = {},
                       const Scope& scope = {});
    Block& read_psrdada_buffer(const ReadPsrdadaOptions& options, const Scope& scope = {});
    Capture& capture(const CaptureOptions& options, const Scope& scope = {});
    Block& read_recording(std::unique_ptr<Recording> recording, const Scope& scope = {});
    Block& simulate(const SimulateOptions& options = {}, const Scope& scope = {});

    Block& copy(std::optional<Space> space = std::nullopt, const Scope& scope = {});
    Block& unpack(const UnpackOptions& options = {}, const Scope& scope = {});
    Block& decode_levels(const Scope& scope = {});
    Block& quantize(DType dtype, double scale = 1, const Scope& scope = {});
    Block& transpose(const std::vector<AxisRef>& axes, const Scope& scope = {});
    Block& reverse(const std::vector<AxisRef>& axes, const Scope& scope = {});
    Block& slice(const SliceOptions& options, const Scope& scope = {});
    Block& fft(const FftOptions& options, const Scope& scope = {});
    Block& fftshift(const FftShiftOptions& options, const Scope& scope = {});
    Block& detect(const std::string& mode, const std::optional<AxisRef>& axis = std::nullopt,
                  const Scope& scope = {});
    Block& reduce(const ReduceOptions& options, const Scope& scope = {});
    Block& accumulate(Index nframe, std::optional<DType> dtype = std::nullopt,
                      const Scope& scope = {});
    Block& scrunch(Index factor, const Scope& scope = {});

    Block& map(const std::string& code, const MapBlockOptions& options = {},
               const Scope& scope = {});

    Block& clean(const CleanOptions& options = {}, const Scope& scope = {});
    Block& fdmt(const FdmtOptions& options, const Scope& scope = {});
    Block& dedisperse(const DedisperseOptions& options, const Scope& scope = {});
    Block& coherent_dedisperse(const CoherentDedisperseOptions& options, const Scope& scope = {});
    Block& fold(const FoldOptions& options, const Scope& scope = {});
    Block& search(const SearchOptions& options, const Scope& scope = {});

    Block& butterworth(const ButterworthOptions& options, const Scope& scope = {});
    Block& band_energy(const BandEnergyOptions& options, const Scope& scope = {});
    Block& fk_filter(const FkFilterOptions& options, const Scope& scope = {});
    Block& fir(const FirOptions& options, const Scope& scope = {});
    Block& polyphase(const PolyphaseOptions& options = {}, const Scope& scope = {});
    Block& correct(const CorrectOptions& options = {}, const Scope& scope = {});
    Block& correlate(const CorrelateOptions& options, const Scope& scope = {});
    Block& convert_visibilities(const std::string& fmt, const Scope& scope = {});
    Block& beamform(const BeamformOptions& options, const Scope& scope = {});
    Block& image(const ImageOptions& options, const Scope& scope = {});

    Block& print_header(const Scope& scope = {});
    /// The extension of `options.filename` chooses the format.
    Block& write_file(const WriteOptions& options, const Scope& scope = {});
    Block& write_guppi_raw(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_sigproc(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_wav(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_npy(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_waterfall(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_dada(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_vdif(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_psrfits(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_fbh5(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_uvh5(const WriteUvh5Options& options, const Scope& scope = {});
    Block& write_image(const WriteImageOptions& options = {}, const Scope& scope = {});
    Block& binary_write(const WriteOptions& options = {}, const Scope& scope = {});
    Block& serialize(const WriteOptions& options = {}, const Scope& scope = {});
    Block& write_psrdada_buffer(const WritePsrdadaOptions& options, const Scope& scope = {});
    Block& transmit(const TransmitOptions& options, const Scope& scope = {});
    Dump& dump(const DumpOptions& options = {}, const Scope& scope = {});
    Block& scope(const ScopeOptions& options = {}, const Scope& scope = {});

    Block& share(const ShareOptions& options, const Scope& scope = {});
    Block& attach(const AttachOptions& options, const Scope& scope = {});
    Block& send(const SendOptions& options, const Scope& scope = {});
    Block& scatter(const ScatterOptions& options, const Scope& scope = {});
    Block& receive(const ReceiveOptions& options, const Scope& scope = {});
    Block& gather(const GatherOptions& options, const Scope& scope = {});
    Block& corner_turn(const CornerTurnOptions& options, const Scope& scope = {});

   private:
    friend BlockChainer;
    explicit Blocks(BlockChainer& chain) : chain_(chain) {}
    Blocks(const Blocks&) = default;
    BlockChainer& chain_;
  };

  /// The functions of `bifrost::views`.
  class Views {
   public:
    void custom(HeaderFunction transform) {
      chain_.view(bifrost::views::custom(std::move(transform)));
    }
    void rename_axis(const AxisRef& axis, const std::string& label) {
      chain_.view(bifrost::views::rename_axis(axis, label));
    }
    void reinterpret_axis(const AxisRef& axis, const std::optional<std::string>& label,
                          const std::optional<Scale>& scale = std::nullopt,
                          const std::optional<std::string>& units = std::nullopt) {
      chain_.view(bifrost::views::reinterpret_axis(axis, label, scale, units));
    }
    void reverse_scale(const AxisRef& axis) { chain_.view(bifrost::views::reverse_scale(axis)); }
    void add_axis(const AxisRef& axis, const std::string& label = "",
                  const std::optional<Scale>& scale = std::nullopt, const std::string& units = "") {
      chain_.view(bifrost::views::add_axis(axis, label, scale, units));
    }
    void delete_axis(const AxisRef& axis) { chain_.view(bifrost::views::delete_axis(axis)); }
    void astype(DType dtype) { chain_.view(bifrost::views::astype(dtype)); }
    void split_axis(const AxisRef& axis, Index n, const std::string& label = "") {
      chain_.view(bifrost::views::split_axis(axis, n, label));
    }
    void merge_axes(const AxisRef& axis1, const AxisRef& axis2, const std::string& label = "") {
      chain_.view(bifrost::views::merge_axes(axis1, axis2, label));
    }

   private:
    friend BlockChainer;
    explicit Views(BlockChainer& chain) : chain_(chain) {}
    Views(const Views&) = default;
    BlockChainer& chain_;
  };

  Blocks blocks{*this};
  Views views{*this};

  /// Appends a block of your own.
  template <std::derived_from<Block> Kind, class... Args>
  Kind& add(Args&&... args) {
    auto block = std::make_unique<Kind>(std::forward<Args>(args)...);
    return static_cast<Kind&>(add(std::move(block), {.added_at = {}}));
  }
  Block& add(std::unique_ptr<Block> block, const Scope& scope = {});
  /// Appends a block or a view from the registry.
  void add(std::string_view type, const Value::Map& arguments, const Scope& scope = {});
  void view(View view) { end_ = stream().through(std::move(view)); }

  Block& source(Header header, SourceFunction on_data, const Scope& scope = {}) {
    return add(make_source({std::move(header)}, std::move(on_data)), scope);
  }
  Block& transform(TransformFunction on_data, const Scope& scope = {}) {
    return add(make_transform({}, std::move(on_data)), scope);
  }
  Block& transform(HeaderFunction on_sequence, TransformFunction on_data, const Scope& scope = {}) {
    return add(make_transform(std::move(on_sequence), std::move(on_data)), scope);
  }
  /// A transform whose gulps stay on the GPU, for array operations, `map`, or kernels of your own.
  Block& device_transform(TransformFunction on_data, const Scope& scope = {}) {
    return add(make_device_transform({}, std::move(on_data)), scope);
  }
  Block& device_transform(HeaderFunction on_sequence, TransformFunction on_data,
                          const Scope& scope = {}) {
    return add(make_device_transform(std::move(on_sequence), std::move(on_data)), scope);
  }
  Block& operation(PlanFunction on_sequence, const Scope& scope = {}) {
    return add(make_operation("operation", std::move(on_sequence)), scope);
  }
  Block& sink(SinkFunction on_data, const Scope& scope = {}) {
    return add(make_sink(std::move(on_data)), scope);
  }

  /// The end of the chain, for `Pipeline::add` and `Pipeline::tap`.
  const Stream& stream() const;

 private:
  Pipeline* pipeline_;
  std::optional<Stream> end_;
};

}  // namespace bifrost
