# shellcheck shell=bash
# Standard output belongs to the user's command, so ./run speaks on standard error.

say() {
  printf 'run: %s\n' "$*" >&2
}

# A terminal shows progress in place. Anywhere else that would be hundreds of lines, which matter only on failure.
quietly() {
  local output status=0
  if [[ -t 2 ]]; then
    "$@"
    return
  fi
  output=$("$@" 2>&1) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

fail() {
  say "$@"
  exit 1
}
