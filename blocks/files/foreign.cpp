#include <bifrost/blocks/files/foreign.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {

void refuse_foreign(const InputFile& file) {
  using namespace std::string_view_literals;
  struct Signature {
    std::string_view start;
    std::string_view verdict;
  };
  constexpr std::string_view packets = "a packet capture: read it with `bifrost capture --pcap`";
  constexpr std::array<Signature, 13> known{{
      {"\x1f\x8b\x08", "compressed with gzip: unpack it first"},
      {"BZh91AY&SY", "compressed with bzip2: unpack it first"},
      {"\xfd\x37zXZ\0"sv, "compressed with xz: unpack it first"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first"},
      {"PK\x03\x04", "a zip archive, as an .npz is: unpack it first"},
      {"\xd4\xc3\xb2\xa1", packets},
      {"\xa1\xb2\xc3\xd4", packets},
      {"\x4d\x3c\xb2\xa1", packets},
      {"\x0a\x0d\x0d\x0a", packets},
      {"\xed\xde\xad\xab", "Mark 5B, which is not read: convert it to VDIF"},
      {"\xde\xc0\xde\xc0", "from the LWA's DR spectrometer, which is not read"},
      {"TDSh", "the index of a TDMS file, not the file itself"},
      {"version https://git-lfs", "a pointer of Git LFS, not the file itself"},
  }};
  const std::string start = file.read_text(0, 32);
  for (const Signature& signature : known) {
    if (start.starts_with(signature.start)) fail("it is {}", signature.verdict);
  }
}

}  // namespace bifrost::detail
