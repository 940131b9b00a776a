#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>

namespace bifrost::detail {

/// Throws, with its name and what would help, for a kind of file that people bring and we do not
/// read.
void refuse_foreign(const InputFile& file);

}  // namespace bifrost::detail
