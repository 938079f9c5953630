// Which functions a library exports.
#pragma once

#if defined(__GNUC__)
// A hidden function must be defined in the library that calls it, so a missing kernel
// fails the link instead of the import.
#define OPSMITH_HANDWRITTEN __attribute__((visibility("hidden")))
#define OPSMITH_API __attribute__((visibility("default")))
#else
#define OPSMITH_HANDWRITTEN
#define OPSMITH_API
#endif
