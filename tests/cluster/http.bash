# For tests that speak HTTP themselves. Every exchange is logged, so that it can be checked against the OpenAPI file.

# http METHOD TARGET [BODY [CURL OPTION...]]: prints the answer's body, and keeps its status for `answered`.
http() {
    local status type
    : >answer
    read -r status type <<<"$(curl --noproxy '*' --max-time 20 -s -X "$1" -o answer -D headers \
        -w '%{http_code} %{content_type}' ${3:+--data-binary "$3"} "${@:4}" "${site:-$GPURESV_URL}$2")"
    echo "$status" >status
    jq -cn --arg method "$1" --arg target "$2" --arg status "$status" --arg type "$type" --rawfile body answer \
        '$ARGS.named' >>exchanges
    cat answer
}

# answered STATUS [PATTERN...]: of the last request.
answered() { has "$(<status) $(tr -d '\0' <answer)" "^$1 " "${@:2}"; }

# gets STATUS PATTERN REQUEST...
gets() { "${@:3}" >/dev/null && answered "$1" "$2"; }

# credential USER METHOD TARGET [BODY [MUNGE OPTION...]]
credential() {
    local body=${4:-} hash
    hash=$(if [[ $body == @* ]]; then cat "${body#@}"; else printf %s "$body"; fi | sha256sum | cut -c 1-64)
    as-user "$1" munge "${@:5}" -s "gpuresv:$(printf '%s\n%s\n%s' "$2" "$3" "$hash" | sha256sum | cut -c 1-64)"
}

# as USER METHOD TARGET [BODY]
as() { http "$2" "$3" "${4:-}" -H "Authorization: MUNGE $(credential "$@")"; }

# with KEY METHOD TARGET [BODY [CURL OPTION...]]
with() { http "$2" "$3" "${4:-}" -H "X-API-Key: $1" "${@:5}"; }

# bearing TOKEN METHOD TARGET [BODY [CURL OPTION...]]
bearing() { http "$2" "$3" "${4:-}" -H "Authorization: Bearer $1" "${@:5}"; }

new_key() { gpuresv admin key create "$@" --json | jq -r .key; }
link_of() { as-user "$1" gpuresv web --json | jq -r '.url | sub(".*#login="; "")'; }
log_in() { http POST /api/v1/login "{\"link\": \"$1\"}" "${@:2}"; }
login_of() { log_in "$(link_of "$1")" | jq -r .token; }

openapi() { /usr/bin/python3 "$BATS_TEST_DIRNAME/openapi.py" "$@"; }
all_as_described() { openapi answers <exchanges; }

# certify NAME: makes NAME.pem and NAME.key for the sandbox's host, and prints the [web] section that names them.
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj "/CN=$1" \
        -addext 'subjectAltName=DNS:sandbox,IP:192.0.2.1' -keyout "$1.key" -out "$1.pem" 2>/dev/null
    chown slurm "$1.key"
    printf '[web]\ncertificate = "%s"\nprivate_key = "%s"\n' "$PWD/$1.pem" "$PWD/$1.key"
}

# Makes the file `secret`, and prints the setting that names it.
share_secret() { openssl rand -hex 32 >secret && echo "proxy_secret_file = \"$PWD/secret\""; }
