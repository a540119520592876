AC_PREREQ([2.69])
AC_INIT([memmond], [0.2.0])
AC_CONFIG_SRCDIR([src/fields/fields.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([build-config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_SUBST([ARFLAGS], [cr])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing: install it, then run autoreconf -i again])])
PKG_CHECK_MODULES([DAEMON], [libmicrohttpd >= 0.9.74 libsystemd >= 246 yaml-0.1 libpcre2-8 libdeflate zlib libcjson
  gnutls >= 3.6.3 libxcrypt sqlite3 >= 3.35])
PKG_CHECK_MODULES([NOTIFY], [libcurl])
PKG_CHECK_MODULES([CLI], [libcurl libcjson ncursesw zlib])
AC_CHECK_LIB([csv], [csv_parse], [CLI_LIBS="$CLI_LIBS -lcsv"], [AC_MSG_ERROR([libcsv was not found])])
PKG_CHECK_MODULES([SYMBOLIZE], [libdw >= 0.176 libelf libseccomp liblzma libzstd])
PKG_CHECK_MODULES([DEBUGINFOD], [libdebuginfod])
AC_CHECK_LIB([iberty], [cplus_demangle], [:],
  [AC_MSG_ERROR([libiberty, which demangles C++ and Rust names, was not found])])
PKG_CHECK_MODULES([CHECK], [check libcjson], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
AS_IF([test "$have_check" = no], [AC_MSG_WARN([Check was not found, so "make check" has no tests to run])])

dnl MEMMOND_TRY_FLAGS(VARIABLE, FLAGS): append each flag with which a program compiles and links.
AC_DEFUN([MEMMOND_TRY_FLAGS], [
  for flag in $2; do
    AC_MSG_CHECKING([whether $CC accepts $flag])
    saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror $flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
                                     int main(void) { return 0; }]])],
                   [AC_MSG_RESULT([yes]); $1="$$1 $flag"], [AC_MSG_RESULT([no])])
    CFLAGS=$saved_CFLAGS
  done
  AC_SUBST([$1])
])

AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening], [leave out the hardening flags])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AC_ARG_ENABLE([fuzzers], [AS_HELP_STRING([--enable-fuzzers], [also build the fuzz targets; needs clang])])
AS_IF([test "$enable_fuzzers" = yes], [enable_sanitizers=yes])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])

MEMMOND_TRY_FLAGS([WARNING_CFLAGS],
  [-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wwrite-strings])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])

AS_IF([test "$enable_hardening" != no], [
  MEMMOND_TRY_FLAGS([HARDENING_CFLAGS],
    [-fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection -mbranch-protection=standard])
  dnl Fortified calls bypass ASan, and a level that the builder chose stands.
  AS_CASE(["$enable_sanitizers $CPPFLAGS $CFLAGS"], [yes*|*_FORTIFY_SOURCE*], [],
    [MEMMOND_TRY_FLAGS([HARDENING_CFLAGS], [-D_FORTIFY_SOURCE=2])])
  MEMMOND_TRY_FLAGS([HARDENING_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack])
])

AS_IF([test "$enable_sanitizers" = yes],
  [SANITIZER_CFLAGS="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AS_IF([test "$enable_fuzzers" = yes], [
  dnl The stack's depth depends on where it was placed, which would make each run differ.
  MEMMOND_TRY_FLAGS([SANITIZER_CFLAGS], ["-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth"])
  AS_CASE([$SANITIZER_CFLAGS], [*fuzzer*], [],
    [AC_MSG_ERROR([--enable-fuzzers needs CC=clang, and its runtime libraries (libclang-rt-dev)])])
  AC_SUBST([FUZZER_LIBS], [-fsanitize=fuzzer])
])
AM_CONDITIONAL([ENABLE_FUZZERS], [test "$enable_fuzzers" = yes])

dnl MEMMOND_TRY_JDK(DIR): take it, unless one was found before, if its headers have the allocation sampler.
AC_DEFUN([MEMMOND_TRY_JDK], [
  AS_IF([test -z "$jdk" && test -n "$1" && test -f "$1/include/linux/jni_md.h" &&
         grep -qs SetHeapSamplingInterval "$1/include/jvmti.h"], [jdk=$(cd "$1" && pwd)])
])

AC_ARG_WITH([jdk],
  [AS_HELP_STRING([--with-jdk=DIR], [build the JVM agent with this JDK @<:@JAVA_HOME, or that of javac@:>@])],
  [], [with_jdk=check])
AC_ARG_VAR([JAVA_HOME], [a JDK, 11 or later, for the JVM agent])
AC_MSG_CHECKING([for a JDK])
jdk=
AS_CASE([$with_jdk],
  [no], [],
  [yes|check], [
    MEMMOND_TRY_JDK([$JAVA_HOME])
    javac_path=$(readlink -f "$(command -v javac)")
    MEMMOND_TRY_JDK([${javac_path%/bin/javac}])],
  [MEMMOND_TRY_JDK([$with_jdk])])
AC_MSG_RESULT([${jdk:-no}])
AS_IF([test -n "$jdk"], [JDK_CPPFLAGS="-isystem $jdk/include -isystem $jdk/include/linux"],
  [test "$with_jdk" = no], [AC_MSG_NOTICE([libmemmon-jvm.so is left out, as asked])],
  [test "$with_jdk" = check],
  [AC_MSG_WARN([no JDK 11 or later was found, so libmemmon-jvm.so is left out; see --with-jdk])],
  [AC_MSG_ERROR([--with-jdk=$with_jdk: found no include/jvmti.h of JDK 11 or later])])
AC_SUBST([JDK_CPPFLAGS])
AM_CONDITIONAL([HAVE_JDK], [test -n "$jdk"])

AC_ARG_VAR([MUSL_CC], [a compiler for musl, with which libmemmon-musl.so is built on x86-64; "no" for none])
AS_CASE([$($CC -dumpmachine)], [x86_64-*-gnu], [AC_CHECK_PROGS([MUSL_CC], [musl-gcc], [no])], [MUSL_CC=no])
AM_CONDITIONAL([HAVE_MUSL], [test "$MUSL_CC" != no])

dnl Under the prefix, not where pkg-config says, so that an install writes nothing outside it.
AC_ARG_WITH([systemdsystemunitdir],
  [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [systemd units @<:@PREFIX/lib/systemd/system@:>@])],
  [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])
AC_ARG_WITH([sysusersdir],
  [AS_HELP_STRING([--with-sysusersdir=DIR], [sysusers.d files @<:@PREFIX/lib/sysusers.d@:>@])],
  [], [with_sysusersdir='${prefix}/lib/sysusers.d'])
AC_SUBST([sysusersdir], [$with_sysusersdir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
