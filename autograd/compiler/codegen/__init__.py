"""The kernels that a tape calls, as LLVM code."""
