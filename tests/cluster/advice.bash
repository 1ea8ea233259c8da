# Follows what `gpuresv doctor` says. It needs rollout.bash.

# Does to the files what the text says about one fault. Prints the commands, which are the test's to stand in for.
follow_advice() {
    local heading line file
    while read -r heading && read -r line; do
        file=$(grep -oE '/[^,:]+' <<<"$heading" || true)
        case $heading in
        Run:) echo "$line" ;;
        *partition*) sed -i -E "/^PartitionName=$(tr -d : <<<"${heading##* }") /{s/ ${line%%=*}=\S+//; s/\$/ $line/}" "$file" ;;
        *) { echo "$line" && sed "/^${line%%=*}=/d" "$file"; } >new && cp new "$file" ;;
        esac
    done < <(gpuresv doctor | sed -n "/^$1:/,/^\$/{/^  /p}")
}

# mends FAULT: the fault is the only one beside the sandbox's own, in both places, and goes with its advice.
mends() {
    restart_slurmctld && sandbox-ctl reload gpuresvd
    faults_are "$1 cgroups"
    eventually status_has_faults "$1 cgroups"
    follow_advice "$1"
    restart_slurmctld && sandbox-ctl reload gpuresvd
    faults_are cgroups
    eventually status_has_faults cgroups
}

in_slurm_conf() { printf '%s\n' "$@" >>/etc/slurm/slurm.conf; }
