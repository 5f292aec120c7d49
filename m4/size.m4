# CS_TRY_CFLAG(VARIABLE, OPTION, [FALLBACK])
AC_DEFUN([CS_TRY_CFLAG], [
	AC_MSG_CHECKING([whether $CC takes $2])
	cs_cflags=$CFLAGS
	CFLAGS="$CFLAGS -Werror $2"
	AC_COMPILE_IFELSE([AC_LANG_SOURCE([extern int anything;])], [cs_works=yes $1=$2], [cs_works=no $1=$3])
	CFLAGS=$cs_cflags
	AC_MSG_RESULT([$cs_works])
	AC_SUBST([$1])
])

# CS_SIZE_FLAGS finds the options that make the library smallest.
AC_DEFUN([CS_SIZE_FLAGS], [
	CS_TRY_CFLAG([SMALLEST_CFLAGS], [-Oz], [-Os])
	CS_TRY_CFLAG([UNSPLIT_CFLAGS], [-fno-reorder-blocks-and-partition])

	AC_MSG_CHECKING([whether relocations can be packed])
	cs_ldflags=$LDFLAGS
	LDFLAGS="$LDFLAGS -Wl,--fatal-warnings -Wl,-z,pack-relative-relocs"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[
		#include <stdlib.h>
		#if !__GLIBC_PREREQ(2, 36)
		#error the loader cannot unpack them
		#endif
	]])], [cs_works=yes PACKING_LDFLAGS=-Wl,-z,pack-relative-relocs], [cs_works=no])
	LDFLAGS=$cs_ldflags
	AC_MSG_RESULT([$cs_works])
	AC_SUBST([PACKING_LDFLAGS])
])
