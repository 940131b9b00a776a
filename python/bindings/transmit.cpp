// Packets whose fields the caller gives, as the original's writer classes have it.

#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/blocks/net/transport/sender.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/parts.hpp>

namespace bifrost::python {
namespace {

using detail::net::RawFields;

/// Entry (i, j) of an array is one packet. These are the fields of the first.
struct Batch {
  RawFields first;
  std::uint64_t sequence_step;
  Index source_step;
};

class PacketWriter final : public Exclusive {
 public:
  PacketWriter(const std::string& format, std::optional<int> socket)
      : Exclusive("the packet writer"),
        format_(detail::net::make_format({.name = format})),
        plan_(format_->plan_raw()),
        sender_(socket ? detail::net::udp_sender(*socket) : nullptr) {}

  Index payload_nbyte() const { return plan_.payload_nbyte; }

  void check(const ArrayView& data) const {
    const DType dtype = *format_->dtype();
    const Index count = 8 * plan_.payload_nbyte / dtype.element_nbit();
    if (data.dtype() != dtype || data.rank() != 3 || data.shape()[2] != count) {
      detail::fail("{} takes {} with the shape [ntime, nsource, {}], but the array is {} {}",
                   format_->settings().name, dtype.name(), count, data.dtype().name(),
                   data.shape().to_string());
    }
    if (data.space() == Space::cuda || !data.is_contiguous())
      detail::fail("the array must be contiguous, and in the host's memory");
  }

  /// Sends those packets of the array, or if there is no socket, returns them end to end.
  nb::bytes write(const Batch& batch, const ArrayView& data, Index begin, Index end) {
    check(data);
    if (begin < 0 || end < begin || end > data.shape()[0] * data.shape()[1])
      detail::fail("the array has no packets {} to {}", begin, end);
    const detail::net::Buffer joined = alone([&] {
      make_packets(batch, data, {begin, end});
      detail::net::Buffer bytes;
      if (sender_) {
        sender_->send(packets_);
        return bytes;
      }
      bytes.reserve(packets_.size() * (plan_.header_nbyte + plan_.payload_nbyte));
      for (const auto& packet : packets_) {
        for (const auto piece : {packet.header, packet.payload})
          bytes.insert(bytes.end(), piece.begin(), piece.end());
      }
      return bytes;
    });
    return nb::bytes(joined.data(), joined.size());
  }

 private:
  void make_packets(const Batch& batch, const ArrayView& data, Range numbers) {
    headers_.assign(numbers.size() * plan_.header_nbyte, std::byte{0});
    packets_.clear();
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      const Index time = number / data.shape()[1];
      RawFields fields = batch.first;
      fields.sequence += time * batch.sequence_step;
      fields.frame_count += time;
      fields.source += number % data.shape()[1] * batch.source_step;
      std::byte* header = headers_.data() + (number - numbers.begin) * plan_.header_nbyte;
      plan_.write_header(fields, header);
      packets_.push_back(
          {detail::net::Bytes(header, plan_.header_nbyte),
           detail::net::Bytes(data.data() + number * plan_.payload_nbyte, plan_.payload_nbyte)});
    }
  }

  void let_go() noexcept override { sender_.reset(); }

  std::unique_ptr<detail::net::PacketFormat> format_;
  detail::net::RawSending plan_;
  std::unique_ptr<detail::net::Sender> sender_;
  detail::net::Buffer headers_;
  std::vector<detail::net::Outgoing> packets_;
};

}  // namespace

void bind_transmit(nb::module_& module) {
  using Word = std::uint64_t;
  nb::class_<Batch>(module, "Batch")
      .def("__init__", [](Batch* self, Word sequence, Word sequence_step, Index source,
                          Index source_step, Word frame_count, Index nsrc, Index nchan, Index chan0,
                          Word tuning, Index gain, Index decimation) {
        new (self)
            Batch{{sequence, source, frame_count, nsrc, nchan, chan0, tuning, gain, decimation},
                  sequence_step,
                  source_step};
      });
  nb::class_<PacketWriter>(module, "PacketWriter")
      .def(nb::init<const std::string&, std::optional<int>>(), nb::arg(), nb::arg().none())
      .def_prop_ro("payload_nbyte", &PacketWriter::payload_nbyte)
      .def("check", &PacketWriter::check)
      .def("write", &PacketWriter::write)
      .def("close", &PacketWriter::close);
}

}  // namespace bifrost::python
