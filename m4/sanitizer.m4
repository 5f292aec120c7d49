# --with-sanitizer. The flags join CFLAGS and CXXFLAGS, so that they reach every target and link.
AC_DEFUN([CS_SANITIZER], [
	AC_ARG_WITH([sanitizer], [AS_HELP_STRING([--with-sanitizer=address|thread],
		[build for testing; address includes UBSan and, with clang, enables make fuzz])],
		[SANITIZER=$withval])
	AS_CASE([$SANITIZER],
		[address], [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"],
		[thread], [SANITIZER_FLAGS=-fsanitize=thread],
		["" | no], [SANITIZER=],
		[AC_MSG_ERROR([--with-sanitizer takes address or thread])])
	AS_IF([test "$SANITIZER" = address],
		[AC_CHECK_DECL([__clang__], [cs_coverage=-fsanitize=fuzzer-no-link])])
	AS_IF([test -n "$SANITIZER"], [
		CFLAGS="$CFLAGS $SANITIZER_FLAGS $cs_coverage -fno-omit-frame-pointer"
		CXXFLAGS="$CXXFLAGS $SANITIZER_FLAGS $cs_coverage -fno-omit-frame-pointer"
	])
	AC_SUBST([SANITIZER])
	AC_SUBST([SANITIZER_FLAGS])
	AM_CONDITIONAL([FUZZING], [test -n "$cs_coverage"])
	AM_CONDITIONAL([SANITIZED], [test -n "$SANITIZER"])
])
