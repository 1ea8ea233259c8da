# shellcheck shell=bash
# Bash completion for gpuresv. Commands and options are read from its own help, and names from the daemon.

_gpuresv_values() { gpuresv "$1" --json 2>/dev/null | sed -nE "s/^ *\"$2\": \"?([[:alnum:]_.-]+)\"?,?$/\1/p"; }

_gpuresv() {
    local current=${COMP_WORDS[COMP_CWORD]} command=() word words
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -* && (${#command[@]} == 0 || ${command[*]} == admin || ${command[*]} == 'admin key' || ${command[*]} == maintenance) ]] || break
        command+=("$word")
    done

    case ${COMP_WORDS[COMP_CWORD - 1]}:$current in
    --class:*) words=$(_gpuresv_values status class) ;;
    --workspace:* | -A:*) words=$(_gpuresv_values balance workspace) ;;
    --scope:*) words='read_only read_write' ;;
    --repeat:*) words='daily weekly' ;;
    *:-*) words=$(gpuresv "${command[@]}" --help 2>/dev/null | sed -nE 's/^  (-[[:alpha:]],)?(--[a-z-]+).*/\2/p') ;;
    why:* | --job:* | -j:*) words=$(squeue --me --noheader --format=%F 2>/dev/null) ;;
    show:* | extend:* | cancel:* | adopt:*) words=$(_gpuresv_values list id && _gpuresv_values list name | grep -vx null) ;;
    *) words=$(gpuresv "${command[@]}" --help 2>/dev/null | sed -nE '/^Subcommands:/,/^$/s/^  ([a-z]+) .*/\1/p') ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _gpuresv gpuresv
