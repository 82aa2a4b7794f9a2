# shellcheck shell=bash
# Stand-ins under which the manual's commands run as written, but in moments and on the test's own server.

plexq() {
    local more=() status=0
    case "$1 ${2-}" in
        "size --"*) ;;
        compare* | sweep* | size* | backup-plan* | advise*)
            more=(--set 'flows.*.rate=0.5' --set 'flows.*.history=0' --set 'flows.*.backlog=5' --set group.other_log=0MB/s) ;;
        verify*) [[ $* == *--seed* ]] || more=(--seeds 5) ;;
        put* | get* | browse* | purge* | fail* | restart* | send-back*) more=(--url "$SERVER") ;;
    esac
    [[ ${2-} != day ]] || more+=(--set run.duration=2h)
    [[ $1 != backup-plan ]] || more+=(--detail windows --set 'flows.*.rate=0.05')
    local words=()
    while (($#)); do
        case $1 in
            --runs) shift ;;
            *.backlog=*) words+=("${1//00000/00}") ;;
            *) words+=("$1") ;;
        esac
        shift
    done
    [[ ${words[0]} != compare ]] || more+=(--runs 1)
    # Status 1 with no error is a finding, such as a missed target.
    command plexq "${words[@]}" "${more[@]}" 2>stderr || status=$?
    cat stderr >&2
    [[ $status == 0 ]] || { [[ $status == 1 ]] && ! grep -q '^error' stderr; }
}

sbatch() {
    for task in 1 2 3 4; do
        SLURM_CPUS_PER_TASK=1 SLURM_ARRAY_TASK_ID=$task eval "$(sed 's/^exec //' "${*: -1}")"
    done
}

# It would build and test the project that is being tested.
cargo() {
    [[ $1 != run ]] || plexq "${@:4}"
}
