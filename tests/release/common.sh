# shellcheck shell=bash
# What the release checks share. They keep everything in CACHE, which GST_TORCH_RELEASE_FOLDER names.

ROOT=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
CACHE=$(readlink -m "${GST_TORCH_RELEASE_FOLDER:-$ROOT/.cache}")
JOBS=${JOBS:-$(nproc)}
readonly ROOT CACHE JOBS

source "$ROOT/scripts/messages.sh"
source "$ROOT/scripts/lock.sh"
source "$ROOT/scripts/micromamba.sh"
source "$ROOT/scripts/environment.sh"
source "$ROOT/scripts/activate.sh"
