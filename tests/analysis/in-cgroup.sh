#!/bin/sh
# in-cgroup.sh GROUP_KILL SUPERVISOR COMMAND...: records the command in a cgroup of 64 MiB. Only for a guest machine.
preload=$LD_PRELOAD
unset LD_PRELOAD
export CGROUP=/sys/fs/cgroup/job-$$
[ -e /sys/fs/cgroup/cgroup.procs ] || mount -t cgroup2 none /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir $CGROUP
echo 64M >$CGROUP/memory.max
echo "$1" >$CGROUP/memory.oom.group
supervisor=$2
shift 2
(
  echo 0 >$CGROUP/cgroup.procs
  exec "$supervisor" --profile "$TIDEMARK_PROFILE" --preload "$preload" -- "$@"
)
true
