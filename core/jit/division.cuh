#pragma once

// The compiler checks each integer division, and calls this where the processor would trap.
extern "C" {
__attribute__((visibility("default"))) void (*on_division_by_zero)();
void __ubsan_handle_divrem_overflow_abort(void*, void*, void*) {
  on_division_by_zero();
  __builtin_unreachable();
}
}
