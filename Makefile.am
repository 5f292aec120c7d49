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

include mk/common.am
include mk/libcyclestat.am
include mk/manual.am
include mk/packaging.am
include mk/lint.am
include mk/tests/harness.am
include mk/tests/library.am

if DAEMON
include mk/bpf.am
include mk/protobuf.am
include mk/cyclestatd.am
include mk/formats.am
include mk/cyclestatctl.am
include mk/cyclestat-check.am
if ATTACH
include mk/attach.am
include mk/tests/attach.am
endif
if SERVE
include mk/cyclestat-serve.am
endif
include mk/tests/broker.am
include mk/tests/collector.am
include mk/tests/diff.am
include mk/tests/guests.am
include mk/tests/pmu.am
include mk/tests/prometheus.am
include mk/tests/reports.am
endif
