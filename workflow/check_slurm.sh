#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, runs the smoke workflow on it and locally, and compares the tables.
# Needs Debian's slurmctld, slurmd, slurm-client and munge, and gpmpc[slurm]. It leaves the system's Slurm config alone.
set -euo pipefail
home=$(cd "$(dirname "$0")/.." && pwd)
config=$(realpath "${1:-$home/configs/smoke.yaml}")
node=$(hostname -s)
port=${SLURM_TEST_PORT:-16817}
export PATH="$PATH:/usr/sbin"

# Slurm listens on the address of the host's name.
if [[ $(getent ahostsv4 "$(hostname)" | head -1) != 127.* ]]; then
    echo "$(hostname) must resolve to a loopback address. Add it to /etc/hosts." >&2
    exit 1
fi

scratch=$(mktemp -d)
chmod 755 "$scratch"
export SLURM_CONF="$scratch/slurm.conf"
daemons=()
stop() {
    if ((${#daemons[@]})); then
        timeout 10 scancel --user "$(id -un)" || true
        for _ in {1..40}; do # a cancelled job needs the daemons to finish
            [[ -z $(timeout 5 squeue --noheader) ]] && break
            sleep 1
        done
        kill "${daemons[@]}" || true
        wait
    fi
    rm -rf "$scratch"
}
trap stop EXIT

cat >"$SLURM_CONF" <<CONF
ClusterName=gpmpc
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge.socket
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=$node Default=YES State=UP
CONF
mkdir "$scratch"/{bin,state,spool,local,cluster}

# The plugin drops SLURM_CONF within a job, and a client without it would look for another cluster.
for client in sacct sacctmgr sbatch scancel scontrol sinfo squeue srun sshare; do
    printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v $client)" >"$scratch/bin/$client"
    chmod +x "$scratch/bin/$client"
done
PATH="$scratch/bin:$PATH"

start() {
    "$@" >"$scratch/$1.log" 2>&1 &
    daemons+=($!)
}
wait_until() {
    for _ in {1..60}; do
        "$@" && return
        sleep 0.5
    done
    tail "$scratch"/*.log >&2
    exit 1
}
node_is_idle() { [[ $(sinfo --noheader --format %t 2>/dev/null) == idle ]]; }

mungekey --create --keyfile "$scratch/munge.key"
start munged --foreground --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed"
wait_until test -S "$scratch/munge.socket"
start slurmctld -D
start slurmd -D
wait_until node_is_idle

run() { snakemake --snakefile "$home/Snakefile" --configfile "$config" --cores 2 --directory "$@"; }
# There is no accounting database here, so the plugin asks squeue.
run "$scratch/cluster" --profile "$home/workflow/profiles/slurm" --slurm-no-account --slurm-status-command squeue \
    --slurm-init-seconds-before-status-checks 2 || {
    tail -n 30 "$scratch"/slurm*.log "$scratch"/cluster/.snakemake/slurm_logs/*/*.log >&2
    exit 1
}
echo "Slurm ran $(squeue --noheader --states COMPLETED | wc -l) jobs."
run "$scratch/local"

python - "$scratch" <<'PYTHON'
import sys
from pathlib import Path

import pandas as pd


def tables(run):
    found = {path.name: pd.read_csv(path) for path in Path(sys.argv[1], run).glob("**/reports/tables/*.csv")}
    return {name: table.filter(regex=r"^(?!.*(_ms|seconds))") for name, table in found.items()}  # without timings


local, cluster = tables("local"), tables("cluster")
assert local and local.keys() == cluster.keys()
for name in local:
    pd.testing.assert_frame_equal(local[name], cluster[name], check_exact=True, obj=name)
print(f"The same {len(local)} tables, locally and on Slurm.")
PYTHON
