AC_INIT([cyclestat], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability dist-xz no-dist-gzip tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([daemon],
	[AS_HELP_STRING([--disable-daemon], [build the library alone, with only a C compiler])],
	[], [enable_daemon=yes])
AM_CONDITIONAL([DAEMON], [test "$enable_daemon" = yes])

AS_IF([test "$enable_daemon" = yes], [
	PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
	PKG_CHECK_MODULES([BPF], [libbpf])
	PKG_CHECK_MODULES([JSON], [json-c])
	PKG_CHECK_MODULES([INIH], [inih])
	PKG_CHECK_MODULES([CAP], [libcap])
	PKG_CHECK_MODULES([ACL], [libacl])
	PKG_CHECK_MODULES([NCURSES], [ncursesw])
	PKG_CHECK_MODULES([HTTPD], [libmicrohttpd])
	PKG_CHECK_MODULES([ZLIB], [zlib])
	PKG_CHECK_MODULES([ELF], [libelf])
	PKG_CHECK_MODULES([CAPSTONE], [capstone])
	PKG_CHECK_MODULES([CHECK], [check])
	AC_PATH_PROG([CLANG], [clang])
	AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin])
])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
