# Installs what the scripts beside this one need, if it is missing. Debian, as root.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/perfscope
conda_rust=1.93.1

# need_packages NAME...
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt-get -qq update >&2
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}" >&2
}

# use_target TARGET: leaves a toolchain for TARGET first on PATH, or fails if none can be had.
use_target() {
  local conda=$cache/rust-$1
  [[ -d $(rustc --print target-libdir --target "$1") ]] && return
  if [[ ! -x $conda/bin/cargo ]]; then
    rustup -q target add "$1" >&2 && return
    # A standard library fits only its own compiler, so take both from conda-forge.
    micromamba create -q -y -p "$conda" -c conda-forge {rust,"rust-std-$1"}"=$conda_rust" >&2 ||
      return
  fi
  PATH=$conda/bin:$PATH
}

# use_rust VERSION: leaves that toolchain first on PATH, or fails if it cannot be had.
use_rust() {
  local conda=$cache/rust-$1
  if [[ ! -x $conda/bin/cargo ]]; then
    if rustup -q toolchain install --no-self-update --profile minimal "$1" >&2; then
      PATH=$(dirname "$(rustup which --toolchain "$1" cargo)"):$PATH
      return
    fi
    micromamba create -q -y -p "$conda" -c conda-forge "rust=$1" >&2 || return
  fi
  PATH=$conda/bin:$PATH
}
