#!/bin/sh
# A bundle's `tidemark run`, for machines without Node. It starts the supervisor with the collectors and
# settings that `tidemark bundle` left in ../lib. Its variables start with tm_, so that none replaces the program's.
# shellcheck disable=SC2154 # settings.sh sets some of them.
set +a
tm_usage='usage: tidemark run [-o PROFILE] [--scratch DIR] [--force] [--raw] [--] COMMAND...'
fail() {
  printf 'tidemark: %s\n' "$1" >&2
  exit 2
}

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

# The program's PATH need not lead to the system's tools.
tm_lib=$(PATH=${PATH:+$PATH:}/usr/bin:/bin LD_PRELOAD='' readlink -f -- "$0")
tm_lib=${tm_lib%/*/*}/lib
case $tm_lib in
*[[:space:]]* | *:* | *\$*) fail "LD_PRELOAD cannot hold $tm_lib; move the bundle to a path without spaces, : and \$" ;;
esac
[ -x "$tm_lib/tidemark-supervisor" ] ||
  fail "$tm_lib/tidemark-supervisor cannot be run; copy the whole bundle with cp -a, to a file system without noexec"
# shellcheck source=/dev/null
. "$tm_lib/settings.sh"

# shellcheck disable=SC2086 # It holds several plain words.
set -- $tm_format --preload "$tm_preload${LD_PRELOAD:+:$LD_PRELOAD}" -- "$@"
[ -z "$tm_profile" ] || set -- --profile "$tm_profile" "$@"
[ -z "$tm_scratch" ] || set -- --scratch "$tm_scratch" "$@"
[ -z "$tm_force" ] || set -- --force "$@"
[ -z "$tm_raw" ] || set -- --raw "$@"
unset LD_PRELOAD
exec "$tm_lib/tidemark-supervisor" "$@"
