AC_INIT([cyclestat], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability dist-xz no-dist-gzip tar-ustar])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_PROG_AWK
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
: "${ARFLAGS:=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
LT_INIT([disable-static])
CS_SIZE_FLAGS
PKG_PROG_PKG_CONFIG
CS_NEED_KERNEL_HEADERS

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([daemon],
	[AS_HELP_STRING([--disable-daemon], [build the library alone, with only a C compiler])],
	[], [enable_daemon=yes])
AM_CONDITIONAL([DAEMON], [test "$enable_daemon" = yes])
CS_OPTIONAL_VERB([attach], [ATTACH], [Capstone, libdw and libiberty])
CS_OPTIONAL_VERB([serve], [SERVE], [libmicrohttpd])

AS_IF([test "$enable_daemon" = yes], [
	CS_NEED_MODULE([SYSTEMD], [libsystemd >= 247], [libsystemd-dev])
	CS_NEED_MODULE([BPF], [libbpf >= 1.0], [libbpf-dev])
	CS_NEED_MODULE([JSON], [yajl >= 2.1], [libyajl-dev])
	CS_NEED_MODULE([INIH], [inih], [libinih-dev])
	CS_NEED_MODULE([CAP], [libcap], [libcap-dev])
	CS_NEED_MODULE([ACL], [libacl], [libacl1-dev])
	CS_NEED_MODULE([NCURSES], [ncursesw], [libncurses-dev])
	CS_NEED_MODULE([PROTOBUF], [libprotobuf-c >= 1.3], [libprotobuf-c-dev])
	CS_NEED_MODULE([ZLIB], [zlib], [zlib1g-dev])
	CS_NEED_PROGRAM([CLANG], [clang])
	CS_NEED_PROGRAM([BPFTOOL], [bpftool])
	CS_NEED_PROGRAM([PROTOC], [protoc])
	CS_NEED_PROGRAM([PROTOC_GEN_C], [protoc-gen-c])
	AS_IF([test "$enable_attach" = yes], [
		cs_unless=", unless --disable-attach"
		CS_NEED_MODULE([ELF], [libdw libelf], [libdw-dev])
		CS_NEED_LIBRARY([iberty], [cplus_demangle], [libiberty-dev])
		CS_NEED_MODULE([CAPSTONE], [capstone >= 4], [libcapstone-dev])
	])
	AS_IF([test "$enable_serve" = yes], [
		cs_unless=", unless --disable-serve"
		CS_NEED_MODULE([HTTPD], [libmicrohttpd >= 0.9.71], [libmicrohttpd-dev])
	])
	CS_REPORT_MISSING
	CS_BPF_TARGET
])

CS_OPTIONAL_MODULE([CHECK], [check >= 0.15])
AC_PATH_PROG([BATS], [bats])
AM_CONDITIONAL([HAVE_TEST_TOOLS], [test "$have_CHECK" = yes && test -n "$BATS"])
AM_COND_IF([HAVE_TEST_TOOLS], [], [AC_MSG_NOTICE([make check will need Check and bats])])

# The peers that the benchmarks compare against.
CS_OPTIONAL_LIBRARY([HDR], [hdr/hdr_histogram.h], [-lhdr_histogram])
CS_OPTIONAL_LIBRARY([MMV], [pcp/pmapi.h], [-lpcp_mmv -lpcp])
CS_OPTIONAL_MODULE([ORC], [orc-0.4])
CS_OPTIONAL_MODULE([PAPI], [papi])
CS_OPTIONAL_MODULE([PROMETHEUS_CPP], [prometheus-cpp-core])
CS_OPTIONAL_MODULE([LTTNG], [lttng-ust])

# Last, so that no test above runs under a sanitizer.
CS_SANITIZER

AS_CASE([$host_cpu], [x86_64 | aarch64], [cs_can_patch=yes])
AM_CONDITIONAL([PATCHER], [test -n "$cs_can_patch" && test -z "$SANITIZER"])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
