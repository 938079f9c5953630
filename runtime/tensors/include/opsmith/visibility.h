// Where a function can be called from.
#pragma once

#if defined(__GNUC__)
#define OPSMITH_HIDDEN __attribute__((visibility("hidden")))
#define OPSMITH_API __attribute__((visibility("default")))
#else
#define OPSMITH_HIDDEN
#define OPSMITH_API
#endif

// A hidden function must be defined in the library that calls it, so a missing kernel
// fails the link instead of the import.
#define OPSMITH_HANDWRITTEN OPSMITH_HIDDEN

#if defined(__CUDACC__)
#define OPSMITH_ELEMENT __host__ __device__
#else
#define OPSMITH_ELEMENT
#endif
