// What PSRDADA does for us.
#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/host/module.hpp>
#include <memory>
#include <optional>
#include <span>

namespace bifrost::detail::psrdada {

/// Is asked twenty times a second during a wait, with the seconds so far, whether to go on.
using Patience = FunctionRef<bool(double waited_s)>;

class Reader {
 public:
  virtual ~Reader() = default;
  /// The header of the next transfer. Nothing if patience runs out, or the buffer is destroyed.
  virtual std::optional<std::string> next_transfer(Patience patience) = 0;
  /// Gives less only at the end of the transfer, or if patience runs out.
  virtual Index read(std::span<std::byte> into, Patience patience) = 0;
};

/// Its waits throw if patience runs out. When it ends, so does any transfer.
class Writer {
 public:
  virtual ~Writer() = default;
  virtual Index header_nbyte() const = 0;
  /// Bytes must follow: PSRDADA has no empty transfer.
  virtual void begin_transfer(const std::string& header, Patience patience) = 0;
  virtual void write(std::span<const std::byte> bytes, Patience patience) = 0;
};

struct Library {
  /// Each throws if there is no such buffer, or no place at it.
  std::unique_ptr<Reader> (*open_reader)(std::uint32_t key);
  std::unique_ptr<Writer> (*open_writer)(std::uint32_t key);
};

const Library& library();

/// From hexadecimal.
std::uint32_t parse_key(std::string_view text);

}  // namespace bifrost::detail::psrdada
