# shellcheck shell=bash
# Provides micromamba, which reads the environment files. conda cannot merge several of them.

readonly MICROMAMBA_RELEASE=https://github.com/mamba-org/micromamba-releases/releases/latest/download
readonly OWN_MICROMAMBA=$CACHE/micromamba/bin/micromamba

download() {
  if command -v curl >/dev/null; then
    curl --fail --location --silent --show-error --retry 2 --connect-timeout 20 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --tries=3 --timeout=20 --output-document="$2" "$1"
  else
    say "Neither curl nor wget is installed."
    return 1
  fi
}

fetch_micromamba() {
  local address=$MICROMAMBA_RELEASE/micromamba-linux-64 partial=$OWN_MICROMAMBA.partial
  say "Fetching micromamba from $address"
  mkdir -p "${OWN_MICROMAMBA%/*}"
  # Running it catches a proxy's error page as well as a truncated file.
  if download "$address" "$partial" && chmod +x "$partial" && "$partial" --version &>/dev/null; then
    mv "$partial" "$OWN_MICROMAMBA"
  else
    rm -f "$partial"
    fail "Could not fetch micromamba. Install micromamba, mamba or conda, put it on your PATH and run this again."
  fi
}

# Prints the path of micromamba. mamba or conda installs it where there is one, since a proxy may let only those through.
find_micromamba() {
  local installer
  type -P micromamba || type -P "$OWN_MICROMAMBA" && return
  # The two variables cover installations that expose only a shell function.
  if installer=$(type -P "${MAMBA_EXE:-mamba}" || type -P "${CONDA_EXE:-conda}"); then
    rm -rf "$CACHE/micromamba"
    quietly conda_forge "$installer" create "$CACHE/micromamba" micromamba >&2 ||
      fail "$installer could not install micromamba; the reason is above. Check the network, then run this again."
  else
    fetch_micromamba
  fi
  echo "$OWN_MICROMAMBA"
}

# conda_forge MANAGER create|install PREFIX ARGUMENT...
conda_forge() {
  local settings=()
  # The checkout's own micromamba keeps its downloads in the checkout too.
  if [[ $1 == "$OWN_MICROMAMBA" ]]; then
    settings=("MAMBA_ROOT_PREFIX=$CACHE/micromamba")
  fi
  env "${settings[@]}" "$1" "$2" --yes --prefix "$3" --override-channels --channel conda-forge "${@:4}"
}
