#!/usr/bin/env bats
# What keeps the packages from being removed. tests/install has it inside apt.

load helpers

guard() { "$BATS_TEST_DIRNAME/../../contrib/refuse-removal" "$@"; }

@test "removal is refused until the plugins are out of Slurm's files and of the running slurmctld" {
    refused 1 JobSubmitPlugins guard job_submit
    sed -i 's/^JobSubmitPlugins/#&/' /etc/slurm/slurm.conf
    refused 1 'running slurmctld' guard job_submit
    sandbox-ctl stop slurmctld
    sandbox-ctl start slurmctld
    guard job_submit

    echo 'Include plugins-%c.conf # ours' >>/etc/slurm/slurm.conf
    for line in 'jobsubmitplugins = "lua,gpuresv"' 'MaxJobCount=500 JobSubmitPlugins=job_submit/gpuresv' $'JobSubmitPlugins=lua,\\\ngpuresv'; do
        printf %s "$line" >/etc/slurm/plugins-sandbox.conf
        refused 1 JobSubmitPlugins guard job_submit
    done
    echo 'JobSubmitPlugins=lua # and once gpuresv' >/etc/slurm/plugins-sandbox.conf
    guard job_submit

    refused 1 plugstack.conf guard spank
    mv /etc/slurm/{plugstack,elsewhere}.conf
    guard spank
    echo PlugStackConfig=/etc/slurm/elsewhere.conf >>/etc/slurm/slurm.conf
    refused 1 plugstack.conf guard spank
}
