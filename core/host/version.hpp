#pragma once

/// The build takes it from here.
#define BIFROST_VERSION "0.1.0"
