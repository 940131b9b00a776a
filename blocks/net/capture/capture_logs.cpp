#include <bifrost/blocks/net/capture/capture_logs.hpp>

namespace bifrost::detail::net {

std::string log_folder_of(const CaptureOptions& options) {
  return !options.listen.empty()  ? "udp_capture/"
         : !options.sniff.empty() ? "udp_sniffer/"
                                  : "disk_reader/";
}

Value::Map stats_log(const CaptureStats& stats, Index packet_nbyte) {
  return {
      {"ngood_bytes", stats.bytes_good},   {"nmissing_bytes", stats.packets_missing * packet_nbyte},
      {"ninvalid", stats.packets_invalid}, {"ninvalid_bytes", stats.packets_invalid * packet_nbyte},
      {"nlate", stats.packets_late},       {"nlate_bytes", stats.packets_late * packet_nbyte},
      {"nvalid", stats.packets_good},      {"nvalid_bytes", stats.bytes_good}};
}

std::map<std::string, Value::Map> layout_logs(const CaptureOptions& options, const Header& header,
                                              const Placement& placement) {
  const Index nset = header.gulp_nframe / placement.nframe();
  const Value& chan0 = find(header.keys, "chan0");
  return {{"type", {{"type", options.format}}},
          {"sizes", {{"nsrc", placement.nsource()}, {"nseq_per_buf", nset}, {"slot_ntime", 1}}},
          {"chans",
           {{"chan0", chan0.is_number() ? chan0 : 0},
            {"nchan", header.has_axis("freq") ? header.axis("freq").length : 1},
            {"payload_size", placement.source_nbyte()}}}};
}

}  // namespace bifrost::detail::net
