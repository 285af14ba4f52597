# shellcheck shell=bash
# Sourced by the other scripts: installs the programs they need and that are missing.
#
# Debian or Ubuntu packages come first. What they lack comes from conda-forge if micromamba is
# present, or from PyPI, into a cache folder.
# A server installed here is neither started nor enabled.

conda_tools=${XDG_CACHE_HOME:-$HOME/.cache}/doorward/tools
PATH=$PATH:$HOME/.cargo/bin:/usr/sbin:/sbin:$conda_tools/bin:$conda_tools-python/bin

# Each program's Debian or Ubuntu packages, of which the first available is taken.
declare -A debian_packages=(
  [c++]=g++
  [cc]=gcc
  [chromedriver]='chromium-driver chromium-chromedriver'
  [chromium]='chromium chromium-browser'
  [dpkg-shlibdeps]=dpkg-dev
  [h2load]=nghttp2-client
  [initdb]=postgresql
  [ip]=iproute2
  [kill]=procps
  [luacheck]=lua-check
  [node]=nodejs
  [promtool]='promtool prometheus'
  [systemd-analyze]=systemd
  [taskset]=util-linux
  [unshare]=util-linux
  [varnishd]=varnish
  # Not packaged, or another program has the name.
  [actionlint]='' [docker-compose]='' [helm]='' [lua-language-server]='' [traefik]=''
  [kubernetes-validate]=''
)
# Debian 12's is too old for the apps that the tests build.
oldest_node=20.19
declare -A conda_packages=(
  [actionlint]=actionlint
  [caddy]=caddy
  [docker-compose]=docker-compose
  [helm]=kubernetes-helm
  [lua-language-server]=lua-language-server
  [node]=nodejs
  [npm]=nodejs
  [promtool]=prometheus
  [traefik]=traefik
)
# It carries Kubernetes's schemas, so it needs no network.
declare -A pypi_packages=([kubernetes-validate]=kubernetes-validate==1.37.0)

# need PROGRAM...: installs them, or stops.
need() {
  want "$@"
  local absent
  absent=$(missing "$@")
  if [[ -n $absent ]]; then
    echo "error: install these and run again: ${absent//$'\n'/ }" >&2
    exit 1
  fi
}

# want PROGRAM...: installs those that can be had.
want() {
  local programs
  mapfile -t programs < <(missing "$@")
  ((${#programs[@]})) || return 0
  from_debian "${programs[@]}" || echo "warning: could not install system packages" >&2
  mapfile -t programs < <(missing "$@")
  from_conda "${programs[@]}"
  from_pypi "${programs[@]}"
}

# Pingora builds zlib-ng with cmake, and mimalloc and ring are C.
need_build_tools() {
  if ! command -v cargo >/dev/null; then
    echo "error: cargo is not on PATH; install Rust from https://rustup.rs" >&2
    exit 1
  fi
  need cc c++ make cmake
}

missing() {
  local program
  for program; do
    case $program in
      initdb) compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && continue ;;
      python3-venv) python3 -c 'import ensurepip' 2>/dev/null && continue ;;
      chromium) type -P chromium-browser >/dev/null && continue ;;
    esac
    type -P "$program" >/dev/null || echo "$program"
  done
}

from_debian() {
  command -v apt-get >/dev/null || return 0
  local program package candidates=() packages=()
  for program; do
    package=${debian_packages[$program]-$program}
    [[ -z $package ]] || candidates+=("$package")
  done
  ((${#candidates[@]})) || return 0

  [[ -n ${apt_updated-} ]] || as_root apt-get update -qq || return
  apt_updated=yes
  for program in "${candidates[@]}"; do
    for package in $program; do
      if is_available "$package"; then
        packages+=("$package")
        break
      fi
    done
  done
  ((${#packages[@]})) || return 0
  echo "Installing ${packages[*]}" >&2
  install_without_services "${packages[@]}"
}

is_available() {
  local package=$1 oldest=0~
  [[ $package != nodejs && $package != npm ]] || package=nodejs oldest=$oldest_node
  [[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ ([0-9][^[:space:]]*) ]] &&
    dpkg --compare-versions "${BASH_REMATCH[1]}" ge "$oldest"
}

# A subshell, so that the trap runs as soon as the installation ends, however it ends.
install_without_services() (
  # Packages ask this program whether to start their service; 101 means no.
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy" || exit
  fi
  before=$(servers_enabled)
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" \
    </dev/null >/dev/null || exit
  for unit in $(comm -13 <(echo "$before") <(servers_enabled)); do
    as_root systemctl --quiet disable "$unit" 2>/dev/null || true
  done
)

servers_enabled() {
  find /etc/systemd/system/multi-user.target.wants -mindepth 1 -printf '%f\n' 2>/dev/null |
    grep -E '^(caddy|nginx|postgresql|prometheus|redis|varnish)' | sort || true
}

from_conda() {
  command -v micromamba >/dev/null || return 0
  local program verb
  for program; do
    [[ -n ${conda_packages[$program]-} ]] || continue
    verb=create
    [[ ! -d $conda_tools/conda-meta ]] || verb=install
    echo "Installing ${conda_packages[$program]} in $conda_tools" >&2
    micromamba "$verb" -q -y -p "$conda_tools" -c conda-forge "${conda_packages[$program]}" \
      </dev/null >/dev/null || echo "warning: could not install $program" >&2
  done
}

from_pypi() {
  local program environment=$conda_tools-python
  for program; do
    [[ -n ${pypi_packages[$program]-} ]] || continue
    echo "Installing ${pypi_packages[$program]} in $environment" >&2
    python3 -c 'import ensurepip' 2>/dev/null || from_debian python3-venv || true
    { python3 -m venv "$environment" && "$environment/bin/pip" install --quiet "${pypi_packages[$program]}"; } \
      </dev/null >/dev/null || echo "warning: could not install $program" >&2
  done
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}
