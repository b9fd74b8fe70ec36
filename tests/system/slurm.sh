#!/usr/bin/env bash
# Runs a one-node Slurm on loopback until its input closes: slurm.sh FOLDER CONTROL_PORT NODE_PORT
# It needs root, and Debian's slurm-wlm and munge. Clients take SLURM_CONF=FOLDER/slurm.conf.
set -euo pipefail
folder=$1
export SLURM_CONF=$folder/slurm.conf PATH=$PATH:/usr/sbin
mkdir -p "$folder/state" "$folder/spool"

# Slurm resolves no name where 127.0.0.1 is the only address, as in a fresh network namespace.
if command -v ip >/dev/null && [ "$(ip -4 -oneline address | wc -l)" = 1 ]; then
    ip address add 127.0.0.2/8 dev lo
fi

cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$2
SlurmdPort=$3
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
KillWait=2
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES State=UP
END
echo "CgroupPlugin=cgroup/v1" >"$folder/cgroup.conf"
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")

trap 'scancel --user root || true; sleep 1; kill $(jobs -p); wait' EXIT
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" 2>"$folder/munge.log" &
until [ -S "$folder/munge.socket" ]; do sleep 0.1; done
slurmctld -D 2>"$folder/slurmctld.log" >&2 &
slurmd -D -N localhost 2>"$folder/slurmd.log" >&2 &
for _ in $(seq 60); do
    if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
        echo ready
        cat >/dev/null
        exit
    fi
    sleep 0.5
done
tail "$folder"/*.log
exit 1
