"""The only code that talks to Numba and LLVM. It is imported when a kernel is first needed."""
