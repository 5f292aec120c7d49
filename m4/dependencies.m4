# CS_NEED_MODULE(PREFIX, MODULE, DEBIAN-PACKAGE) and CS_NEED_PROGRAM(VARIABLE, NAME) note what is
# missing, so that CS_REPORT_MISSING can name all of it at once. $cs_unless says how to do without.
AC_DEFUN([CS_NEED_MODULE], [
	PKG_CHECK_MODULES([$1], [$2], [], [AS_VAR_APPEND([cs_missing], ["$as_nl  $2 ($3)$cs_unless"])])
])

# CS_NEED_LIBRARY(NAME, FUNCTION, DEBIAN-PACKAGE) is for a library with no pkg-config file.
AC_DEFUN([CS_NEED_LIBRARY], [
	AC_CHECK_LIB([$1], [$2], [:], [AS_VAR_APPEND([cs_missing], ["$as_nl  lib$1 ($3)$cs_unless"])])
])

AC_DEFUN([CS_NEED_PROGRAM], [
	AC_ARG_VAR([$1], [path to $2])
	AC_PATH_PROG([$1], [$2], [], [$PATH:/usr/sbin])
	AS_IF([test -z "$$1"], [AS_VAR_APPEND([cs_missing], ["$as_nl  $2"])])
])

AC_DEFUN([CS_REPORT_MISSING], [
	AS_IF([test -z "$PKG_CONFIG"], [cs_missing="$as_nl  pkg-config, to find:$cs_missing"])
	AS_IF([test -n "$cs_missing"], [AC_MSG_ERROR([cyclestatd and cyclestatctl need:$cs_missing
Install these, or pass --disable-daemon to build the library alone.])])
])

# CS_OPTIONAL_VERB(VERB, CONDITIONAL, LIBRARY) adds --disable-VERB, and defines WITH_CONDITIONAL.
AC_DEFUN([CS_OPTIONAL_VERB], [
	AC_ARG_ENABLE([$1],
		[AS_HELP_STRING([--disable-$1], [leave out cyclestatctl $1, which needs $3])],
		[], [enable_$1=yes])
	AM_CONDITIONAL([$2], [test "$enable_$1" = yes])
	AS_IF([test "$enable_$1" = yes], [AC_DEFINE([WITH_$2], [1], [Whether to build $1.])])
])

# CS_OPTIONAL_MODULE(PREFIX, MODULE) sets PREFIX_CFLAGS, PREFIX_LIBS and HAVE_PREFIX.
AC_DEFUN([CS_OPTIONAL_MODULE], [
	PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [have_$1=no])
	AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])
])

# CS_OPTIONAL_LIBRARY(PREFIX, HEADER, LIBS) does the same for a library with no pkg-config file.
AC_DEFUN([CS_OPTIONAL_LIBRARY], [
	AC_ARG_VAR([$1_CFLAGS], [C compiler flags for $1])
	AC_ARG_VAR([$1_LIBS], [linker flags for $1])
	: "${$1_LIBS:=$3}"
	cs_cppflags=$CPPFLAGS cs_libs=$LIBS
	CPPFLAGS="$CPPFLAGS $$1_CFLAGS" LIBS="$$1_LIBS $LIBS"
	AC_MSG_CHECKING([for $2])
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]])], [have_$1=yes], [have_$1=no])
	AC_MSG_RESULT([$have_$1])
	CPPFLAGS=$cs_cppflags LIBS=$cs_libs
	AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])
])

# The kernel's headers serve every libc, but a wrapper such as musl-gcc hides the system's.
AC_DEFUN([CS_NEED_KERNEL_HEADERS], [
	AC_CHECK_HEADER([linux/perf_event.h], [], [
		AS_IF([test "$cross_compiling" = yes || test ! -f /usr/include/linux/perf_event.h],
			[AC_MSG_ERROR([the kernel's headers are missing (linux-libc-dev)])])
		CPPFLAGS="$CPPFLAGS -idirafter /usr/include/$($CC -print-multiarch) -idirafter /usr/include"
	])
])
