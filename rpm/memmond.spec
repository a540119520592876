# Build with: rpmbuild -tb memmond-VERSION.tar.gz
# It uses none of systemd's macros, so that any distribution's rpmbuild gives the same scriptlets.

%ifarch x86_64
%bcond_without musl
%else
%bcond_with musl
%endif

%global unit_folder %{_prefix}/lib/systemd/system
%global sysusers_folder %{_prefix}/lib/sysusers.d
%global sockets memmond.socket memmond-agent.socket memmond-api.socket memmond-helper.socket

# The agent has aliases and symbols that are named in assembly, and has not been tested with this.
%global _lto_cflags %{nil}

# One is for programs that bring their own C library, and the other is an empty library for 32-bit programs.
%global __requires_exclude_from ^%{_libdir}/libmemmon-(musl[.]so|preload/.*)$
%global __provides_exclude_from %{__requires_exclude_from}
# memmon.pc must not draw pkg-config into an application's image.
%global __requires_exclude ^/usr/bin/pkg-config$

Name:           memmond
Version:        0.2.0
Release:        1%{?dist}
Summary:        Memory monitor for every process and cgroup
# memmond-symbolize is linked statically with the demanglers of libiberty: see debian/copyright.
License:        MIT AND LGPL-2.1-or-later AND GPL-2.0-or-later WITH GCC-exception-2.0
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel
BuildRequires:  gcc
BuildRequires:  java-devel >= 1:11
BuildRequires:  libcsv-devel
BuildRequires:  make
BuildRequires:  pkgconfig(gnutls) >= 3.6.3
BuildRequires:  pkgconfig(libcjson)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdeflate)
BuildRequires:  pkgconfig(libdw) >= 0.176
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libmicrohttpd) >= 0.9.74
BuildRequires:  pkgconfig(libpcre2-8)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsystemd) >= 246
BuildRequires:  pkgconfig(libxcrypt)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3) >= 3.35
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
%if %{with musl}
BuildRequires:  musl-gcc
%endif

Requires:       %{name}-agents%{?_isa} = %{version}-%{release}
Requires(post): systemd
Requires(preun): systemd

%description
memmond shows who holds the memory, when it will run out, and which code
allocated it. It reads every process and cgroup once a second, forecasts
each against the limit that binds it, and keeps a record of each OOM kill.
It serves Prometheus text, JSON and a web page, by default on loopback only.

This package holds the daemon and its command line, memmon.

%package agents
Summary:        Heap profiling agents for the memmond memory monitor
License:        MIT

%description agents
libmemmon.so is preloaded into a C, C++, Rust or Python program,
libmemmon-jvm.so is loaded into a JVM, and memmon.js into Node.js. Each
samples allocations and shares the result with the host's memmond. With
memmon.h a program can also report its own pools.

The agents need only the C library, so that an application's image can hold
them without the daemon.

%prep
%setup -q

%build
%configure --with-jdk --docdir=%{_datadir}/doc/%{name} --with-systemdsystemunitdir=%{unit_folder} \
    --with-sysusersdir=%{sysusers_folder} %{!?with_musl:MUSL_CC=no}
%make_build

%install
%make_install

%post
systemd-sysusers %{sysusers_folder}/memmond.conf || :
if [ "$1" -eq 1 ]; then
    systemctl --no-reload preset memmond.service || :
fi

%preun
# The sockets go before the service, since one would start it again. Its slice would otherwise stay.
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable memmond.service %{sockets} || :
    if [ -d /run/systemd/system ]; then
        systemctl stop %{sockets} || :
        systemctl stop memmond.service memmond.slice || :
    fi
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%posttrans
# Only the service. To restart its sockets too would stop it, and systemd would then drop the agents' tables.
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart memmond.service || :
fi

%post agents -p /sbin/ldconfig

%postun agents -p /sbin/ldconfig

%files
%license LICENSE
%dir %{_sysconfdir}/memmond
%config(noreplace) %{_sysconfdir}/memmond/memmond.yml
%{_bindir}/memmon
%{_sbindir}/memmond
%{_libexecdir}/memmond
%{unit_folder}/memmond*
%{sysusers_folder}/memmond.conf
%{_datadir}/bash-completion/completions/memmon
%doc %{_datadir}/doc/%{name}
%{_mandir}/man[1578]/memmon*

%files agents
%license LICENSE
%{_includedir}/memmon.h
%{_libdir}/libmemmon*
%{_libdir}/pkgconfig/memmon.pc
%{_datadir}/memmond
%{_mandir}/man3/memmon.3*

%changelog
* Thu Dec 31 2026 The memmond authors <memmond@memmond.invalid> - 0.2.0-1
- New release. CHANGELOG.md has the changes and the upgrade steps.

* Sat Dec 26 2026 The memmond authors <memmond@memmond.invalid> - 0.1.0-1
- First release.
