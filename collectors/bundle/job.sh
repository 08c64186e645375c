# shellcheck shell=sh disable=SC2154 # tidemark.sh and settings.sh set the tm_ variables.
# How the ranks of a job find one profile: the shell's counterpart of src/launch/job.ts and src/profile/claim.ts.

hydra_control_port() {
  pid=$PPID
  while [ "${pid:-0}" -gt 1 ]; do
    words=" $(tool tr '\0\n' '  ' <"/proc/$pid/cmdline")"
    after() { value=${words#* "$1" } && printf %s "${value%% *}"; }
    case $words in
    *' --control-port '*) after --control-port && return ;;
    *' --upstream-port '*) after --upstream-host && printf : && after --upstream-port && return ;;
    esac
    pid=$(tool sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status")
  done 2>/dev/null
}

torchrun_id() {
  if [ "${LOCAL_WORLD_SIZE-}" = "${WORLD_SIZE-}" ]; then
    agent=${TORCHELASTIC_ERROR_FILE-}
    case $agent in */attempt_*) agent=${agent%/attempt_*} ;; *) agent=$TORCHELASTIC_RUN_ID-$PPID ;; esac
    printf %s "torchrun-${agent##*/}"
    return
  fi
  batch=${SLURM_JOB_ID:-${PBS_JOBID:-${LSB_JOBID-}}}
  [ "$TORCHELASTIC_RUN_ID$batch" != none ] ||
    fail "torchrun gave this job's nodes no common id; pass it --rdzv-id, or set TIDEMARK_JOB_ID"
  printf %s "torchrun-$TORCHELASTIC_RUN_ID${batch:+-$batch}"
}

# Prints nothing outside a parallel job.
job_id() {
  namespace=${PMIX_NAMESPACE:-${OMPI_MCA_ess_base_jobid-}}
  case ${SLURM_STEP_NUM_TASKS-}/$namespace in 1/slurm.*) namespace= ;; esac
  hydra=${I_MPI_HYDRA_UUID-}
  [ -n "$hydra" ] || [ -z "${PMI_RANK-}${PMI_ID-}" ] || hydra=$(hydra_control_port)
  key=${OMPI_MCA_orte_precondition_transports-}
  if [ -n "${TIDEMARK_JOB_ID-}" ]; then
    printf %s "$TIDEMARK_JOB_ID"
  elif [ -n "$namespace" ]; then
    printf '%s%.9s' "mpi-$namespace" "${key:+-$key}"
  elif [ -n "$hydra" ]; then
    printf %s "hydra-$hydra"
  elif [ -n "${PALS_APID-}" ]; then
    printf %s "pals-$PALS_APID"
  elif [ -n "${SLURM_JOB_ID-}" ] && [ -n "${SLURM_STEP_ID-}" ] && [ "${SLURM_STEP_NUM_TASKS:-1}" -gt 1 ]; then
    printf %s "slurm-$SLURM_JOB_ID.$SLURM_STEP_ID${SLURM_RESTART_COUNT:+-restart$SLURM_RESTART_COUNT}"
  elif [ -n "${TORCHELASTIC_RUN_ID-}" ]; then
    torchrun_id
  fi
}

manifest_has() {
  [ -f "$tm_profile/manifest.json" ] || return
  while read -r line; do [ "${line%,}" != "$1" ] || return 0; done <"$tm_profile/manifest.json"
  return 1
}

make_room() {
  if [ ! -e "$tm_profile/manifest.json" ]; then
    ! tool ls -A "$tm_profile" | tool grep -qv -e '^\.claim\.lock' -e '^\.manifest\.draft$' && return
  elif manifest_has '"format": "tidemark"'; then
    [ -n "$tm_force" ] || fail "$tm_shown already holds a profile; choose another with -o, or replace it with --force"
    for folder in captures $tm_tables; do
      if [ ! -d "$tm_profile/$folder" ] || [ -L "$tm_profile/$folder" ]; then continue; fi
      tool find "$tm_profile/$folder" -maxdepth 1 \( -name '*.capture' -o -name '*.parquet' \) -exec rm -f {} +
      tool rmdir "$tm_profile/$folder" 2>/dev/null
    done
    tool rm -rf "$tm_profile/journal" && return
  fi
  fail "$tm_shown holds files and is not a profile, so it is left alone; choose another folder with -o"
}

write_manifest() {
  printf '{\n  "format": "tidemark",\n  "version": %s,\n  "startedAt": "%s",\n  "jobId": "%s",\n  "trace": %s\n}\n' \
    "$tm_version" "$(tool date -u +%Y-%m-%dT%H:%M:%S.000Z)" "$tm_job" "$tm_trace" >"$tm_profile/.manifest.draft" &&
    tool mv -f "$tm_profile/.manifest.draft" "$tm_profile/manifest.json"
}

# All ranks may call it at once, each in a subshell. One writes the manifest, and the others wait for that.
claim_profile() {
  unwritable="cannot write to $tm_shown; choose a folder that you can write to with -o"
  lock=$tm_profile/.claim.lock
  { tool mkdir -p "$tm_profile" 2>/dev/null && [ -w "$tm_profile" ]; } || fail "$unwritable"
  waits=0
  until manifest_has "\"jobId\": \"$tm_job\""; do
    if tool ln -s "$$@bundle" "$lock" 2>/dev/null; then
      trap 'tool rm -f "$lock"' EXIT
      manifest_has "\"jobId\": \"$tm_job\"" || { make_room && write_manifest; } || fail "$unwritable"
      break
    fi
    [ $((waits += 1)) -lt 600 ] || fail "cannot lock $tm_shown; remove $lock if no job is starting"
    tool sleep 0.1
  done
  [ -d "$tm_profile/captures" ] || tool mkdir -p "$tm_profile/captures" 2>/dev/null || fail "$unwritable"
}
