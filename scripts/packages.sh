# shellcheck shell=bash
# The Debian packages that each ./dev command needs, and how to install the missing ones.

build_packages=(autoconf automake pkg-config gcc make libc6-dev libmicrohttpd-dev libsystemd-dev
    libcjson-dev libyaml-dev libdeflate-dev libpcre2-dev libcurl4-gnutls-dev libdw-dev libiberty-dev
    libseccomp-dev libncurses-dev libgnutls28-dev libcrypt-dev zlib1g-dev libdebuginfod-dev
    liblzma-dev libzstd-dev libsqlite3-dev libcsv-dev)
test_packages=(check python3 python3-pytest python3-pytest-xdist mount)

# Debian starts and enables a service for each of these packages. Only the programs are wanted.
declare -A service_of=([prometheus]=prometheus [prometheus-process-exporter]=prometheus-process-exporter
    [postgresql-common]=postgresql [nginx]=nginx [redis-server]=redis-server
    [prometheus-alertmanager]=prometheus-alertmanager [atop]=atop)

# While this exists, installing PostgreSQL creates no database cluster.
no_cluster_file=/etc/postgresql-common/createcluster.d/memmond-dev.conf

packages_for() {
    local extra
    case $1 in
    run) extra=() ;;
    test) extra=("${test_packages[@]}") ;;
    test-all)
        extra=("${test_packages[@]}" prometheus prometheus-alertmanager prometheus-process-exporter
            postgresql-common postgresql-15 golang-go smem dwz strace curl systemd tmux
            python3-numpy g++ git nodejs nginx redis-server libjemalloc2 libmimalloc2.0 libtcmalloc-minimal4
            clang libclang-rt-dev musl-tools libc6-i386
            openssl apache2-utils python3-jsonschema python3-yaml chromium chromium-driver python3-selenium)
        ;;
    test-long)
        mapfile -t extra < <(packages_for test-all && packages_for test-vm)
        extra+=(python3-django gunicorn node-express libpython3.11-testsuite rustc wrk)
        ;;
    test-vm | bench-vm) extra=(qemu-system-x86 mmdebstrap e2fsprogs mount) ;;
    test-node) mapfile -t extra < <(packages_for test-vm && printf '%s\n' python3-yaml openssl) ;;
    test-cross) extra=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user mmdebstrap python3-pytest) ;;
    fuzz) extra=(clang libclang-rt-dev python3) ;;
    package) extra=(build-essential check debhelper default-jdk-headless lintian musl-tools) ;;
    test-packages) mapfile -t extra < <(packages_for test-vm && packages_for package && echo openssl) ;;
    # The first release's page needed dygraphs.
    test-upgrade) mapfile -t extra < <(packages_for test-packages && printf '%s\n' git libjs-dygraphs) ;;
    test-rpm) extra=(rpm musl-tools python3-pytest) ;;
    bench) extra=(python3 prometheus-process-exporter atop wrk) ;;
    bench-agent) extra=(python3 g++ valgrind heaptrack libjemalloc2 libgoogle-perftools4) ;;
    bench-runtimes) extra=(python3 valgrind nodejs golang-go) ;;
    bench-history) extra=(python3 atop) ;;
    bench-page) extra=(python3 chromium chromium-driver python3-selenium) ;;
    bench-attach) extra=(python3 heaptrack gdb) ;;
    bench-programs)
        extra=(python3 redis-server)
        command -v node >/dev/null || extra+=(nodejs)
        ;;
    bench-jvm | bench-readers) extra=(python3) ;;
    bench-soak) mapfile -t extra < <(packages_for test-vm &&
        printf '%s\n' python3-django gunicorn nodejs node-express golang-go openssl) ;;
    bench-replay) extra=(python3 mawk) ;;
    bench-forecast) extra=(python3 python3-numpy) ;;
    lint) extra=(check clang-format clang-tidy flake8 mypy python3-numpy shellcheck mandoc eslint node-typescript) ;;
    ci) extra=(strace) ;;
    *)
        echo "dev: there is no command \"$1\" to set up" >&2
        return 2
        ;;
    esac
    # For the JVM agent, which a build leaves out if there is no JDK. Any JDK will do.
    [[ $1 == run || $1 == test ]] || command -v javac >/dev/null || extra+=(default-jdk-headless)
    printf '%s\n' "${build_packages[@]}" "${extra[@]}"
}

is_installed() {
    local names=("$1")
    # The flavours of libcurl's headers conflict, and any will do.
    [[ $1 != libcurl4-*-dev ]] || names=(libcurl4-{gnutls,openssl,nss}-dev)
    [[ $1 != pkg-config ]] || names+=(pkgconf)
    [[ $(dpkg-query --show --showformat='<${db:Status-Status}>' "${names[@]}" 2>/dev/null) == *'<installed>'* ]]
}

is_debian_12() {
    grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 -o DPkg::Lock::Timeout=120 "$@" >&2
}

# A mask keeps a new service from starting; the package's script complains of it, and goes on. It is a
# runtime mask, so one that an interruption leaves behind is gone at the next boot.
install_without_services() {
    local package service services=() mask=false database=false status=0
    for package; do
        [[ -z ${service_of[$package]:-} ]] || services+=("${service_of[$package]}")
        [[ $package != postgresql-* ]] || database=true
    done
    [[ ${#services[@]} == 0 || ! -d /run/systemd/system ]] || mask=true

    apt_get update || echo "dev: going on with the package lists at hand" >&2
    # Slim images lack this folder, without which the JDK's package fails.
    [[ -d /usr/share/man/man1 ]] || as_root mkdir -p /usr/share/man/man1
    ! $mask || as_root systemctl --quiet --runtime mask "${services[@]}"
    ! $database || as_root install -D --mode=644 /dev/stdin "$no_cluster_file" <<<'create_main_cluster = false'
    apt_get install --yes --no-install-recommends "$@" || status=$?
    ! $database || as_root rm -f "$no_cluster_file"
    ! $mask || as_root systemctl --quiet --runtime unmask "${services[@]}"
    for service in "${services[@]}"; do
        [[ ! -e /etc/init.d/$service ]] ||
            as_root env PATH=/usr/sbin:/usr/bin:/sbin:/bin update-rc.d "$service" disable
    done
    return "$status"
}

# install_packages_for COMMAND...
install_packages_for() {
    local name package wanted="" missing=()
    for name; do
        wanted+=" $(packages_for "$name")" || return
    done
    for package in $wanted; do
        [[ " ${missing[*]} " == *" $package "* ]] || is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ! is_debian_12; then
        # The names may differ here, so this cannot tell what is really missing: let the build say.
        echo "dev: this is not Debian 12, so install your system's equivalents of: ${missing[*]}" >&2
    elif ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "dev: sudo is missing; as root, run: apt-get install ${missing[*]}" >&2
        return 1
    else
        echo "dev: installing ${missing[*]}" >&2
        install_without_services "${missing[@]}"
    fi
}

# provide_newer_jdks VERSION...: Debian 12 has only JDK 17, and the tests also want later ones.
# This sets MEMMOND_JDKS, unless it is set.
provide_newer_jdks() {
    local version
    [[ ! -v MEMMOND_JDKS ]] || return 0
    for version; do provide_jdk "$version"; done
}

provide_jdk() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/memmond-jdk$1

    if provide_from_conda "$prefix" "openjdk=$1"; then
        export MEMMOND_JDKS=${MEMMOND_JDKS:+$MEMMOND_JDKS:}$prefix/lib/jvm
    else
        echo "dev: testing without JDK $1; for that, install micromamba or set MEMMOND_JDKS=HOME:HOME" >&2
    fi
}

# provide_runtimes PACKAGE=VERSION...: other versions of Python, Node.js and Go than Debian's.
# This sets MEMMOND_RUNTIMES, unless it is set.
provide_runtimes() {
    local package prefix
    [[ ! -v MEMMOND_RUNTIMES ]] || return 0
    for package; do
        prefix=${XDG_CACHE_HOME:-$HOME/.cache}/memmond-runtimes/${package/=/-}
        if provide_from_conda "$prefix" "$package"; then
            export MEMMOND_RUNTIMES=${MEMMOND_RUNTIMES:+$MEMMOND_RUNTIMES:}$prefix
        else
            echo "dev: going on without $package; for that, install micromamba" >&2
        fi
    done
}

# The programs of a Kubernetes node, for the guest. Debian's are only unpacked, so that no service starts here.
# This sets MEMMOND_NODE.
provide_node() {
    local package
    export MEMMOND_NODE=${XDG_CACHE_HOME:-$HOME/.cache}/memmond-node

    if ! provide_from_conda "$MEMMOND_NODE/kubernetes" kubernetes-server=1.34 ||
        ! provide_from_conda "$MEMMOND_NODE/etcd" etcd; then
        echo "dev: there is no kubelet to test with; for that, install micromamba" >&2
        return 1
    fi
    [[ ! -e $MEMMOND_NODE/debian/complete ]] || return 0
    mkdir -p "$MEMMOND_NODE/debian"
    (cd "$MEMMOND_NODE/debian" && apt-get --quiet=2 download containerd runc containernetworking-plugins) || return
    for package in "$MEMMOND_NODE"/debian/*.deb; do
        dpkg-deb --extract "$package" "$MEMMOND_NODE/debian" && rm "$package" || return
    done
    touch "$MEMMOND_NODE/debian/complete"
}

# provide_from_conda PREFIX PACKAGE. The mark comes last, so that an interrupted installation is done again.
provide_from_conda() {
    if [[ ! -e $1/complete ]] && command -v micromamba >/dev/null; then
        echo "dev: installing $2 in $1" >&2
        rm -rf "$1"
        micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2" >&2 &&
            touch "$1/complete"
    fi
    [[ -e $1/complete ]]
}
