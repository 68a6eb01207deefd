# shellcheck shell=bash
# Creates the environments under .cache/environments and keeps them in step with their files.

readonly ENVIRONMENTS=$CACHE/environments

# list_packages conda|pip FILE...
# Conda cannot merge environment files or skip dependencies for one, so the packages go on its command line.
list_packages() {
  local indent='  '
  [[ $1 == conda ]] || indent='      '
  (cd "$ROOT" && sed --separate --quiet --regexp-extended \
    "/^dependencies:/,\$ { /- pip:/d; s/^$indent- ([^ #\r]+).*/\1/p }" "${@:2}")
}

# Prints an environment's recipe, a "STEP PACKAGE" pair a line.
recipe() {
  local files=("environments/$1.yml")
  case $1 in
    cpu) files+=(environment.yml environments/export.yml) ;;
    cuda) files+=(environment.yml) ;;
  esac
  # An environment has its own path compiled in, so a moved checkout needs a new one.
  echo "prefix $ENVIRONMENTS/$1"
  list_packages conda "${files[@]}" | LC_ALL=C sort --unique | sed 's/^/solve /'
  case $1 in
    cpu | cuda) list_packages conda environments/codecs.yml ;;
    oldest) list_packages conda environments/oldest-good.yml ;;
  esac | sed 's/^/no-deps /'
  list_packages pip "${files[@]}" | sed 's/^/pip /'
}

# The recipe is saved last, so it also marks an environment as complete.
saved_recipe() {
  cat "$ENVIRONMENTS/$1/.recipe" 2>/dev/null || true
}

check_machine() {
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    fail "./run sets up x86-64 Linux only. Elsewhere, install LibTorch and GStreamer 1.24+ and use meson setup."
  [[ $ROOT != *[[:space:]]* ]] ||
    fail "conda-forge's compiler cannot work under '$ROOT'. Move the checkout to a path without spaces."
}

install_recipe() {
  local manager=$1 prefix=$2 wanted=$3 solve no_deps pip
  mapfile -t solve < <(sed -n 's/^solve //p' <<<"$wanted")
  mapfile -t no_deps < <(sed -n 's/^no-deps //p' <<<"$wanted")
  mapfile -t pip < <(sed -n 's/^pip //p' <<<"$wanted")
  conda_forge "$manager" create "$prefix" "${solve[@]}" || return
  if ((${#no_deps[@]})); then
    conda_forge "$manager" install "$prefix" --no-deps "${no_deps[@]}" || return
  fi
  if ((${#pip[@]})); then
    "$prefix/bin/python" -s -m pip install --quiet --root-user-action=ignore "${pip[@]}"
  fi
}

create_environment() {
  local name=$1 wanted=$2 prefix=$ENVIRONMENTS/$1 manager
  [[ $(saved_recipe "$name") != "$wanted" ]] || return 0 # another run made it while we waited
  check_machine
  manager=$(find_package_manager)

  # The variant decides whether the solver sees CUDA, whatever driver this machine has.
  export CONDA_OVERRIDE_CUDA=""
  [[ $name != *cuda ]] || CONDA_OVERRIDE_CUDA=$CUDA_RELEASE

  say "Setting up the $name environment in $prefix. This happens once and can take a few minutes."
  # Starting afresh is cheap, since the package manager keeps what it has downloaded.
  rm -f "$prefix/.recipe"
  rm -rf "$prefix"
  quietly install_recipe "$manager" "$prefix" "$wanted" ||
    fail "Could not set up the $name environment; the reason is above." \
      "Check the network and the free disk space, then run this again."
  echo "$wanted" >"$prefix/.recipe"
}

ensure_environment() {
  local wanted
  wanted=$(recipe "$1")
  [[ $(saved_recipe "$1") == "$wanted" ]] || with_lock set-up create_environment "$1" "$wanted"
}
