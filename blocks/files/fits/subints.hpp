#pragma once

#include <bifrost/blocks/files/fits/fits_library.hpp>
#include <bifrost/blocks/files/fits/scaling.hpp>
#include <bifrost/blocks/files/io/input_file.hpp>

namespace bifrost::detail::fits {

/// The rows of a PSRFITS file in search mode. Each holds samples as [time, pol, freq].
class Subints {
 public:
  explicit Subints(InputFile file);

  InputFile& file() { return file_; }
  const Table& table() const { return table_; }
  /// Those that are really there.
  Index nrow() const { return nrow_; }
  Index row_nsample() const { return row_nsample_; }
  Index npol() const { return npol_; }
  Index nchan() const { return nchan_; }
  DType code_type() const { return code_type_; }

  /// Null if there is none.
  const Column* column(std::string_view name) const;
  /// The first numbers in a cell; none if there is no such column.
  std::vector<double> cell(Index row, std::string_view name, Index most) const;

  struct Calibration {
    Scaling scaling;
    /// Those with no weight, or with scales that are no numbers.
    std::vector<Range> dead_channels;
    bool changes_values = false;
  };
  Calibration calibration(Index row) const;
  /// The frequencies of the first and the last channel; zeros if it has none.
  std::array<double, 2> band_edges(Index row) const;
  /// The values of those elements of a row.
  void decode(Index row, Range elements, const Scaling& scaling, float* out) const;
  /// How many samples at the end of a row are nothing but zero bits.
  Index count_blank_samples(Index row) const;

 private:
  void choose_code_type();
  void count_rows();
  Index position(Index row, const Column& column) const {
    return table_.data_offset + row * table_.row_nbyte + column.offset;
  }

  InputFile file_;
  Table table_;
  Column data_;
  Index nrow_ = 0;
  Index row_nsample_ = 0;
  Index npol_ = 0;
  Index nchan_ = 0;
  DType code_type_;
  double zero_ = 0;
  /// The products from this one on are signed bytes, although the first are not.
  Index first_signed_pol_ = 0;
};

}  // namespace bifrost::detail::fits
