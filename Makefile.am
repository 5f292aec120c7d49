ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -I$(top_srcdir)/libclient/include \
	-D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64
WARNINGS = -Wall -Wextra -Wconversion $(WERROR)
AM_CFLAGS = -std=gnu11 $(WARNINGS)
AM_CXXFLAGS = -std=gnu++11 $(WARNINGS)

bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
dist_man_MANS =
TESTS =
THREADED_TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE
BENCHES =
FUZZERS =

# Each feature adds its sources, tests, benchmarks and pages from a file of its own.
include mk/core.am
include mk/model.am
include mk/library.am
include mk/harness.am
include mk/lint.am
include mk/library-tests.am
include mk/packaging.am

if DAEMON
include mk/bpf.am
include mk/reports.am
include mk/collector.am
include mk/broker.am
include mk/attach.am
include mk/diff.am
include mk/prometheus.am
include mk/guests.am
endif
