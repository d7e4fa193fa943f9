"""Compilation, SIMD intrinsics and threads: the only code that depends on LLVM or threading."""
