#!/bin/bash
# Runs a command beside a one-node Slurm with two pretended GPUs: with_slurm.sh COMMAND...
# Needs root, and Debian's slurm-wlm, munge and iproute2. The mounts, network and processes are private,
# so nothing else on the machine sees this Slurm, and all of it ends with the command.
set -euo pipefail

if [[ $$ != 1 ]]; then
    exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi

ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, Slurm resolves no address
mount -t tmpfs slurm /etc/slurm   # job steps read their config from here only
mount -t tmpfs -o mode=755 slurm /run
mkdir /run/munge /run/state /run/spool
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed

node=$(hostname -s)
echo "Name=gpu File=/dev/null,/dev/zero" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<CONFIG
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ReturnToService=2
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=$node Default=YES MaxTime=INFINITE State=UP
CONFIG
slurmctld
slurmd
timeout 60 bash -c 'until [[ $(sinfo --noheader --format=%T) == idle ]]; do sleep 0.5; done' ||
    { tail /run/slurm*.log; exit 1; }
"$@"
