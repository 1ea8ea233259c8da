# Turns the guides' code blocks into scripts.

# examples PAGE SECTION [KIND]: its commands, but for those in blocks of that kind. An ini block is added to the file that
# it names, a Python block is written to the file that it names, and a job script is submitted.
examples() {
    sed -n "/^## $2\$/,/^## /p" "$1" | awk -v skipped="${3:-}" '
        /^```/ { if (kind == "ini" || kind == "job" || kind == "file") print "END"; kind = substr($0, 4); next }
        kind == "" || kind == skipped { next }
        kind == "ini" && /^# / { print "cat >>" $2 " <<END"; next }
        kind == "python" && /^# / { kind = "file"; print "cat >" $2 " <<\\END"; next }
        kind == "sh" && /^#!/ { kind = "job"; print "sbatch <<\\END" }
        kind != "console" || sub(/^\$ /, "")' | grep .
}
