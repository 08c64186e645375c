#!/bin/sh
# A bundle's `tidemark run`, for machines without Node. It does what src/launch/plan.ts does, with the collectors and
# settings that `tidemark bundle` left in ../lib. Its variables start with tm_, so that none replaces the program's.
# shellcheck disable=SC2034,SC2154 # settings.sh and job.sh share its variables.
set +a
tm_usage='usage: tidemark run [-o PROFILE] [--scratch DIR] [--force] [--raw] [--] COMMAND...'
fail() {
  printf 'tidemark: %s\n' "$1" >&2
  exit "${2:-2}"
}

# The program's PATH need not lead to the system's tools.
tool() { PATH=${PATH:+$PATH:}/usr/bin:/bin LD_PRELOAD='' "$@"; }

absolute() { case $1 in /*) printf %s "$1" ;; *) printf %s "$PWD/$1" ;; esac }

case ${1-} in
run) shift ;;
-h | --help | help) echo "$tm_usage" && exit ;;
*) fail "a bundle only records; read profiles with a full installation. $tm_usage" ;;
esac

tm_profile='' tm_scratch='' tm_force='' tm_raw=''
while [ $# -gt 0 ]; do
  case $1 in
  -o | --output | --scratch)
    [ -n "${2-}" ] || fail "$1 needs a folder"
    if [ "$1" = --scratch ]; then tm_scratch=$2; else tm_profile=$2; fi
    shift
    ;;
  --output=?*) tm_profile=${1#*=} ;;
  --scratch=?*) tm_scratch=${1#*=} ;;
  --force) tm_force=yes ;;
  --raw) tm_raw=yes ;;
  -h | --help) echo "$tm_usage" && exit ;;
  --) shift && break ;;
  -*) fail "a bundle's run does not take $1; what to record is chosen by \`tidemark bundle\`" ;;
  *) break ;;
  esac
  shift
done
[ $# -gt 0 ] || fail "run needs a command, as in: tidemark run -- ./app"
# Asked early, so that --force removes nothing.
case $1 in */*) [ -e "$1" ] ;; *) command -v -- "$1" >/dev/null ;; esac || fail "$1 was not found; check its path" 127
case $1 in */*) { [ -f "$1" ] && [ -x "$1" ]; } || fail "$1 is not executable; name a program" 126 ;; esac

tm_lib=$(tool readlink -f -- "$0")
tm_lib=${tm_lib%/*/*}/lib
case $tm_lib in
*[[:space:]]* | *:* | *\$*) fail "LD_PRELOAD cannot hold $tm_lib; move the bundle to a path without spaces, : and \$" ;;
esac
[ -x "$tm_lib/tidemark-supervisor" ] ||
  fail "$tm_lib/tidemark-supervisor cannot be run; copy the whole bundle with cp -a, to a file system without noexec"
# shellcheck source=/dev/null
. "$tm_lib/settings.sh"
# shellcheck source=/dev/null
. "$tm_lib/job.sh"

tm_job=$(job_id) || exit
tm_job=$(printf %s "$tm_job" | tool tr -c ' !#-[]-~' _)
: "${tm_job:=$(tool date +%Y%m%d-%H%M%S)-$$}"
: "${tm_profile:=$(printf %s "${1##*/}-$tm_job" | tool tr -cs 'A-Za-z0-9_.+-' _).tidemark}"
tm_shown=$tm_profile
tm_profile=$(absolute "$tm_profile")

if [ -n "$tm_scratch" ]; then
  tm_place=$(absolute "$tm_scratch")
  { tool mkdir -p "$tm_place" && tm_scratch=$(tool mktemp -d "$tm_place/tidemark-XXXXXX") &&
    tool mkdir "$tm_scratch/captures"; } 2>/dev/null ||
    fail "cannot write to $tm_place; give --scratch a folder that you can write to"
fi
(claim_profile) || {
  [ -z "$tm_scratch" ] || tool rmdir "$tm_scratch/captures" "$tm_scratch"
  exit 2
}

export TIDEMARK_PROFILE="${tm_scratch:-$tm_profile}"
set -- --preload "$tm_preload${LD_PRELOAD:+:$LD_PRELOAD}" -- "$@"
[ -z "$tm_scratch" ] || set -- --scratch "$tm_scratch" "$@"
[ -n "$tm_raw" ] || set -- --hint "read $tm_shown with \`tidemark report\`, where Tidemark is installed" "$@"
unset LD_PRELOAD
exec "$tm_lib/tidemark-supervisor" --profile "$tm_profile" "$@"
