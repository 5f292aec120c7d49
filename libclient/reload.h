/* A plug-in that holds the static library carries on, at each load, where an unloaded one ended. */
#pragma once

/* The shared library is never unloaded, and there these are NULL. */
#define STATIC_LIBRARY_ONLY __attribute__((weak, visibility("hidden")))

/* As the library is loaded, before its first use. */
STATIC_LIBRARY_ONLY void reload_restore(void);

/* After its last use, which may be at exit or at dlclose(). */
STATIC_LIBRARY_ONLY void reload_save(void);
