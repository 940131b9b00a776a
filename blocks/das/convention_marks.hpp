#pragma once

#include <bifrost/blocks/das/ledger.hpp>

// Results with and without --distpy-compat look alike, so each writer's folder has a mark that says
// which it holds. The marks lie apart, since distpy takes every file in a folder for a chunk.
namespace bifrost::das {

/// Throws if the writer's folder holds results of the other kind.
void check_convention(const Ledger& ledger, std::size_t writer);
void mark_convention(const Ledger& ledger, std::size_t writer);

}  // namespace bifrost::das
