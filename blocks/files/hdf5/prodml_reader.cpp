#include <bifrost/blocks/files/fibre_keys.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/hdf5/hdf5_library.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail {
namespace prodml {
namespace {

constexpr const char* acquisition_path = "Acquisition";
constexpr const char* raw_path = "Acquisition/Raw[0]";
constexpr const char* samples_path = "Acquisition/Raw[0]/RawData";
constexpr const char* times_path = "Acquisition/Raw[0]/RawDataTime";
constexpr const char* calibration_path =
    "Acquisition/FacilityCalibration[0]/Calibration[0]/LocusDepthPoint";

bool matches(const InputFile& file) {
  return hdf5::has_signature(file) &&
         hdf5::library().open(file.plain_name())->has(acquisition_path);
}

std::optional<double> number_in(const Value::Map& attributes, const std::string& name) {
  const Value& value = find(attributes, name);
  if (value.is_text()) return parse_number(value.as_text());
  if (!value.is_number() || !std::isfinite(value.as_number())) return std::nullopt;
  return value.as_number();
}

// Version 2.0 puts Unit after a name, and 2.1 puts .uom.
std::optional<Rational> quantity_in(const Value::Map& attributes, const std::string& name,
                                    std::string_view unit) {
  const std::optional<double> number = number_in(attributes, name);
  if (!number) return std::nullopt;
  for (const char* suffix : {".uom", "Unit"}) {
    const Value& own = find(attributes, name + suffix);
    if (!own.is_text() || own.as_text().empty() || lower_case(own.as_text()) == lower_case(unit))
      continue;
    if (own.as_text() == "ft" && unit == "m") return *number * Rational(3048, 10'000);
    return concerning(name, [&] { return convert_unit(*number, own.as_text(), unit); });
  }
  return *number;
}

// Straight between the points that the table has, and onwards beyond them.
Value::List calibrated_positions(const hdf5::File& file, Index first_locus, Index nlocus) {
  const std::vector<double> positions = file.column(calibration_path, 1);
  if (!std::ranges::all_of(positions, [](double each) { return std::isfinite(each); }))
    fail("its calibration has a depth that is not a number");
  if (std::ssize(positions) == nlocus) return {positions.begin(), positions.end()};
  const std::vector<double> loci = file.column(calibration_path, 0);
  if (loci.size() < 2 || std::ranges::adjacent_find(loci, std::not_fn(std::less())) != loci.end())
    fail("its calibration has {} points for {} loci, and they do not rise", loci.size(), nlocus);
  Value::List result;
  for (Index i = 0; i < nlocus; ++i) {
    const auto locus = static_cast<double>(first_locus + i);
    const auto k = std::upper_bound(loci.begin() + 1, loci.end() - 1, locus) - loci.begin();
    const double share = (locus - loci[k - 1]) / (loci[k] - loci[k - 1]);
    result.emplace_back(std::lerp(positions[k - 1], positions[k], share));
  }
  return result;
}

void check_written(const hdf5::Dataset& data) {
  Index nchunk = 1;
  for (int axis = 0; axis < data.chunk.rank(); ++axis)
    nchunk *= divide_up(data.shape[axis], data.chunk[axis]);
  if (const Index nwritten = data.chunk.rank() > 0 ? data.count_written_chunks() : 1;
      nwritten < nchunk)
    fail("only {} of its {} chunks were ever written", nwritten, nchunk);
}

class ProdmlRecording final : public JoinableRecording {
 public:
  ProdmlRecording(InputFile input, const ReadOptions& options)
      : JoinableRecording("prodml", input.path()), file_(std::move(input)) {
    const std::unique_ptr<hdf5::File> file = hdf5::library().open(file_.plain_name());
    data_ = file->dataset(samples_path);
    if (data_->shape.rank() != 2)
      fail("its RawData has {} axes, but must have time and locus", data_->shape.rank());
    check_written(*data_);
    if (file->has("Acquisition/Raw[1]")) warn("{}: only its Raw[0] is read", header_.name);
    // What the recording states takes the place of what the acquisition does.
    Value::Map facts = file->attributes(raw_path);
    facts.merge(file->attributes(acquisition_path));
    const Value dimensions = find(file->attributes(samples_path), "Dimensions");
    is_transposed_ = dimensions.is_text() && lower_case(dimensions.as_text()).find("time") > 2 &&
                     lower_case(dimensions.as_text()).find("locus") <= 2;
    const Shape shape = data_->shape.permuted(storage_order());

    header_.dtype = data_->dtype;
    stored_nbit_ = header_.dtype.component_nbit();
    header_.axes = {{"time"}, {"locus", shape[1]}};
    header_.validate();
    nframe_ = shape[0];
    if (number_in(facts, "NumberOfLoci") && number_in(facts, "NumberOfLoci") != shape[1])
      fail("its NumberOfLoci is {}, but its RawData has {}", *number_in(facts, "NumberOfLoci"),
           shape[1]);
    read_loci(*file, facts);
    read_times(*file, facts, options);
    if (!data_->offset) return;
    plain_ = {header_.dtype, *data_->offset, dense_strides(shape, storage_order())};
    if (plain_->offset + nbyte_of(header_.dtype, shape) > file_.size())
      fail("the file is cut short");
  }

  Shape storage_order() const override { return is_transposed_ ? Shape{1, 0} : Shape{0, 1}; }

  void rest() override {
    data_.reset();
    file_.close();
  }

  void will_read(Range /*frames*/) override {
    file_.reopen();
    if (data_ || plain_) return;
    data_ = concerning(header_.name, [&] {
      return hdf5::library().open(file_.plain_name())->dataset(samples_path);
    });
  }

  void read(const Box& box, const ArrayView& out) const override {
    if (plain_) return plain_->read(file_, box.begin, out);
    const Box stored{box.begin.permuted(storage_order()), box.extent.permuted(storage_order())};
    concerning(header_.name, [&] { data_->read(stored, out.data()); });
  }

 private:
  void on_new_axis() override { fail("a fibre's recording has no frequencies to give"); }

  void read_loci(const hdf5::File& file, const Value::Map& facts) {
    Axis& loci = header_.axes[1];
    const auto first = static_cast<Index>(
        std::clamp(number_in(facts, "StartLocusIndex").value_or(0), -1e15, 1e15));
    if (const auto step = quantity_in(facts, "SpatialSamplingInterval", "m"); step && *step != 0) {
      loci.scale = Scale{*step * first, *step};
      loci.unit = "m";
    }
    if (file.has(calibration_path))
      header_.keys[locus_positions_key] = calibrated_positions(file, first, loci.length);
    if (const auto gauge = quantity_in(facts, "GaugeLength", "m"))
      header_.keys[gauge_length_key] = gauge->to_double();
    for (const auto& [name, key] :
         {std::pair("RawDescription", "description"), {"RawDataUnit", "data_unit"}}) {
      if (find(facts, name).is_text()) header_.keys[key] = find(facts, name);
    }
  }

  // In the unit of the dataset, which is microseconds unless it says otherwise.
  std::pair<Array, Rational> read_stamps(const hdf5::File& file) const {
    const std::unique_ptr<hdf5::Dataset> times = file.dataset(times_path);
    if (times->shape != Shape{nframe_})
      fail("its RawDataTime has the shape {}, but there are {} times", times->shape.to_string(),
           nframe_);
    check_written(*times);
    const Array stored(times->dtype, times->shape);
    const Array stamps("i64", times->shape);
    times->read(Box::whole(times->shape), stored.data());
    convert(stored, stamps);
    const Value& unit = find(times->attributes, "Uom");
    return {stamps, convert_unit(1, unit.is_text() ? unit.as_text() : "us", "s")};
  }

  void read_times(const hdf5::File& file, const Value::Map& facts, const ReadOptions& options) {
    if (nframe_ == 0) fail("it holds no samples");
    const auto [array, tick] = read_stamps(file);
    const std::span<const Index> stamps = array.values<const Index>();
    const Rational span = (Rational(stamps.back()) - stamps.front()) * tick;
    std::optional<Rational> rate = quantity_in(facts, "OutputDataRate", "Hz");
    if (!(rate > Rational(0)) && span > 0) rate = (nframe_ - 1) / span;
    if (!(rate > Rational(0))) rate = options.sample_rate;
    if (!rate) fail("it states no sample rate: give that (--sample-rate)");
    set_times(tick * stamps.front(), 1 / *rate);

    // Stamps are rounded, and the clock that gives them drifts against the sampler's.
    const double step = (1 / *rate).to_double();
    for (Index i = 1; i < nframe_; ++i) {
      const double expected = static_cast<double>(i) * step;
      const auto ticks = static_cast<double>(static_cast<long double>(stamps[i]) - stamps.front());
      const double error = ticks * tick.to_double() - expected;
      if (std::abs(error) > std::max(0.75 * step, 1e-3) + 1e-4 * expected)
        fail("its sample {} is stamped {:.6g} s from where its rate puts it", i, error);
    }
  }

  InputFile file_;
  std::unique_ptr<hdf5::Dataset> data_;
  std::optional<StoredArray> plain_;
  bool is_transposed_ = false;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<ProdmlRecording>(std::move(file), options);
}

}  // namespace
}  // namespace prodml

const FileFormat& prodml_format() {
  static const FileFormat format{"prodml", "PRODML", {}, prodml::matches, prodml::open, nullptr};
  return format;
}

}  // namespace bifrost::detail
