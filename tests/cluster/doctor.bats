#!/usr/bin/env bats
# `gpuresv doctor` finds each fault, and what it prints mends it.
# shellcheck disable=SC2154 # helpers.bash sets `built`.

load helpers
load advice
load rollout

has_leases() { equal "$(leases "$1" length)" "$2"; }

@test "in the sandbox it finds only the missing cgroups, for anyone and without the daemon too" {
    submit bob -t 5 --hold
    refused 1 'cgroups: Devices are not confined' alice gpuresv doctor
    lacks "$(</run/sandbox/log/slurmctld.log)" 'Attempt to change|Security violation'
    faults_are cgroups
    has "$(gpuresv status)" 'Fault in cgroups'
    sandbox-ctl stop gpuresvd
    faults_are 'cgroups daemon'
    equal "$(follow_advice daemon)" 'systemctl enable --now gpuresvd'
    echo 'graze = "4s"' >/etc/slurm/gpuresv.toml
    refused 1 'configuration: /etc/slurm/gpuresv.toml:1: unknown key' gpuresv doctor
    rm /etc/slurm/gpuresv.toml

    # The nodes are not restarted, because a sandbox must leave the host's cgroups alone.
    follow_advice cgroups
    sandbox-ctl stop slurmctld
    refused 3 'Nothing was checked' gpuresv doctor
    sandbox-ctl start slurmctld && sandbox-ctl start gpuresvd
    equal "$(gpuresv doctor)" 'Found no fault.'
    status_has_faults ''
}

@test "plugins that are not loaded, or not last" {
    sed -i '/^JobSubmitPlugins/d' /etc/slurm/slurm.conf
    mends job_submit_loaded
    sed -i 's/^JobSubmitPlugins=gpuresv/&,all_partitions/' /etc/slurm/slurm.conf
    mends job_submit_order
    file_has /etc/slurm/slurm.conf JobSubmitPlugins=all_partitions,gpuresv

    sed -i 's/^/# /' /etc/slurm/plugstack.conf
    mends spank_loaded
    mkdir /etc/slurm/spank.d && mv /etc/slurm/{,spank.d/}plugstack.conf
    echo 'include spank.d/*.conf' >/etc/slurm/plugstack.conf
    faults_are cgroups
    has "$(alice srun -G1 -t 1 env)" GPURESV_GUARANTEED_UNTIL
}

@test "plugins that were built for another release" {
    release=$(sinfo --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+')
    for plugin in job_submit spank; do
        LC_ALL=C sed -E 's/(gpuresv-stamp:0x)[0-9a-f]{6}/\1150805/' "/run/sandbox/lib/${plugin}_gpuresv.so" >"$plugin.so"
        mount --bind "$plugin.so" "/run/sandbox/lib/${plugin}_gpuresv.so"
        faults_are "${plugin}_release cgroups"
        refused 1 "${plugin}_gpuresv.so is gpuresv .* for Slurm 21.08.5, .* slurmctld is $release" gpuresv doctor
        has "$(follow_advice "${plugin}_release")" "with-slurm-source=\S*$release && make install"
        umount --lazy "/run/sandbox/lib/${plugin}_gpuresv.so"
        faults_are cgroups
    done
}

@test "a plugin of another layout is found before it holds a job, and a rebuilt one goes on with those that it held" {
    switch_to observe
    running=$(start bob -G1 -t 5)
    mount --bind "$built/mismatched.so" /run/sandbox/lib/job_submit_gpuresv.so
    restart_slurmctld
    refused 1 'job_submit_layout: .*Rebuild gpuresv with the source' gpuresv doctor
    eventually status_has_faults 'job_submit_layout cgroups'

    switch_to enforce
    job=$(submit alice -G1 -t 5)
    before=$(scontrol show job "$job" | grep -v SchedEval)
    refused 1 . scontrol release "$job"
    throughout 3 in_state "$job" PENDING
    equal "$(scontrol show job "$job" | grep -v SchedEval)" "$before"
    untouched "$running"

    umount --lazy /run/sandbox/lib/job_submit_gpuresv.so
    restart_slurmctld
    await_state "$job" RUNNING
    eventually has_event "$job" RuntimeGuaranteed
    eventually has_leases "$running" 1
    faults_are cgroups
    eventually status_has_faults cgroups
}

@test "a node that launches jobs without the SPANK plugin" {
    mkdir bare && cp /etc/slurm/{slurm,gres,cgroup}.conf bare
    sandbox-ctl stop slurmd-h1
    SLURM_CONF=$PWD/bare/slurm.conf sandbox-ctl start slurmd-h1
    start bob -G1 -t 5
    job=$(start alice --gres=gpu:large:1 -t 5)
    eventually 70 status_has_faults 'node_unheard cgroups'
    refused 1 'does not hear from jobs on h1\. .*required spank_gpuresv.so' gpuresv doctor
    scancel "$job"
    eventually faults_are cgroups
}

@test "a node that runs another release of Slurm" {
    release=$(sinfo --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+')
    older=20.11${release:5}
    mkdir older && LC_ALL=C sed "s/${release//./\\.}/$older/g" "$(command -v slurmd)" >older/slurmd && chmod +x older/slurmd
    sandbox-ctl stop slurmd-h1
    PATH=$PWD/older:$PATH sandbox-ctl start slurmd-h1
    eventually faults_are 'node_release cgroups'
    refused 1 "Slurm is $older on h1 and $release on the controller" gpuresv doctor
    has "$(follow_advice node_release)" "with-slurm-source=\S*$older && make install"
    sandbox-ctl stop slurmd-h1 && sandbox-ctl start slurmd-h1
    eventually faults_are cgroups
}

@test "preemption by suspension, and an unmanaged partition on managed GPUs" {
    in_slurm_conf PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG 'PartitionName=urgent Nodes=h1 PriorityTier=2'
    mends preemption
    job=$(start alice --gres=gpu:large:1 -c 16 -t 5)
    start bob -p urgent -t 5
    eventually was_requeued "$job"

    configure <<<'partitions = ["gpu"]'
    mends unmanaged_partition
    file_has /etc/slurm/gpuresv.toml 'partitions = \["gpu", "urgent"\]'
    configure <<<'partitions = ["gpu", "urgent", "gpus"]'
    mends unknown_partition
}

@test "settings under which a booking would be late or not its own" {
    in_slurm_conf OverTimeLimit=5
    mends overtime
    sed -i 's/^PartitionName=gpu .*/& OverSubscribe=FORCE:2/' /etc/slurm/slurm.conf
    mends oversubscription
    sed -i 's/CR_Core_Memory/CR_Core/' /etc/slurm/slurm.conf
    mends memory
    in_slurm_conf SchedulerParameters=bf_continue,sched_interval=-1
    mends scheduler
    sed -i 's/^SchedulerParameters=.*/&,whole_hetjob/' /etc/slurm/slurm.conf
    mends whole_hetjob
    sed -i 's/^SlurmdParameters=.*/&,contain_spank/' /etc/slurm/slurm.conf
    mends contain_spank
    sed -i 's|select/cons_tres|select/linear|; s/CR_Core_Memory/CR_Memory/' /etc/slurm/slurm.conf
    restart_slurmctld
    faults_are 'select_type cgroups'
}

@test "it names the settings that GPU jobs do not follow, and counts none as a fault" {
    equal "$(gpuresv doctor --json | jq -c .notes)" '[]'
    in_slurm_conf SchedulerParameters=bf_max_job_user=20 CompleteWait=5 'PartitionName=near Nodes=h1 AllocNodes=sandbox'
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    equal "$(gpuresv doctor --json | jq -r '.notes | map(.setting) | join(" ")')" 'bf_max_job_user CompleteWait AllocNodes'
    has "$(gpuresv doctor)" 'Note on AllocNodes: gpuresv does not count this' 'Found 1 fault'
}
