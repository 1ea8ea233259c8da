#!/usr/bin/env bats

load ../cluster/helpers

teardown() { [[ ${BATS_TEST_COMPLETED:-} ]] || tail -n 30 progress ./*.log; }

token=only-for-this-sandbox
request() { curl --silent --show-error --fail --no-buffer --header "Authorization: token $token" "${@:2}" "http://127.0.0.1:8000/$1"; }

start_hub() {
    cat "$BATS_TEST_DIRNAME/../../contrib/examples/jupyterhub_config.py" - >jupyterhub_config.py <<EOF
c.JupyterHub.ip = "127.0.0.1"
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.services = [{"name": "test", "api_token": "$token", "admin": True}]
c.JupyterHub.tornado_settings = {"slow_spawn_timeout": 0}
c.Spawner.env_keep = ["PATH", "PYTHONPATH"]
c.Spawner.environment = {"JUPYTERHUB_SINGLEUSER_APP": "jupyter_server.serverapp.ServerApp"}
c.Spawner.http_timeout = 120
c.SlurmSpawner.exec_prefix = "as-user {username}"
c.SlurmSpawner.req_prologue = "export PATH=$PATH"
# All nodes of the sandbox are this host.
c.SlurmSpawner.state_exechost_exp = "127.0.0.1"
EOF
    log=hub.log in_background jupyterhub
    eventually 90 request hub/api/users/alice -X POST
}

@test "the page of a starting server says why its job waits, and then what it is guaranteed" {
    blockers=("$(start bob --gres=gpu:medium:4 -N2 -t 60)" "$(start bob --gres=gpu:large:2 -t 60)")
    start_hub
    request hub/api/users/alice/server -X POST
    request hub/api/users/alice/server/progress >progress 3>&- &
    eventually file_has progress '"message": "OnDemandLeaseDenied: '

    sandbox-ctl stop gpuresvd
    eventually file_has progress 'gpuresv does not answer'
    sandbox-ctl start gpuresvd

    scancel "${blockers[@]}"
    eventually 120 file_has progress '"message": "RuntimeGuaranteed: .*"ready": true'
    equal "$(grep . progress | sort | uniq -d)" ''
    has "$(request user/alice/api/status)" '"kernels": 0'
    sed -n 's/^data: /# /p' progress >&3

    request hub/api/users/alice/server -X DELETE
    eventually jobs_are 0 -u alice
}
