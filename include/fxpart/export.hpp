#pragma once

/// Marks a namespace block as the shared library's interface. All other symbols are hidden.
#ifdef __GNUC__
#define FXPART_EXPORT [[gnu::visibility("default")]]
#else
#define FXPART_EXPORT
#endif
