#pragma once

#include <bifrost/blocks/net/packet_format.hpp>

namespace bifrost::detail::net {

using FormatMaker = std::unique_ptr<PacketFormat>(FormatSettings settings);

FormatMaker make_generic, make_simple;
FormatMaker make_chips, make_snap2;
FormatMaker make_ibeam, make_pbeam, make_vbeam;
FormatMaker make_tbn, make_drx;
FormatMaker make_cor, make_tbf;
FormatMaker make_vdif, make_spead, make_declared;

}  // namespace bifrost::detail::net
