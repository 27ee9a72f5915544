/* Preloaded into a test's process. With LOCK_ERRNO set, every file lock fails with that error, as
   on some network shares. With FLUSHES_LEFT set, the process is killed at the flush after those. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>

#define FAILING_LOCKS(name)                                                      \
    int name(int file, int command, ...) {                                       \
        va_list rest;                                                            \
        va_start(rest, command);                                                 \
        void *argument = va_arg(rest, void *);                                   \
        va_end(rest);                                                            \
        const char *error = getenv("LOCK_ERRNO");                                \
        if (error && (command == F_SETLK || command == F_SETLKW)) {              \
            errno = atoi(error);                                                 \
            return -1;                                                           \
        }                                                                        \
        int (*real)(int, int, ...) = dlsym(RTLD_NEXT, #name);                    \
        return real(file, command, argument);                                    \
    }

static int flushes;

#define FATAL_FLUSH(name)                                                        \
    int name(int file) {                                                         \
        const char *left = getenv("FLUSHES_LEFT");                               \
        if (left && flushes++ == atoi(left)) raise(SIGKILL);                     \
        return 0;                                                                \
    }

FAILING_LOCKS(fcntl)
FAILING_LOCKS(fcntl64)
FATAL_FLUSH(fsync)
FATAL_FLUSH(fdatasync)
