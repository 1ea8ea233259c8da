#!/usr/bin/env bats
# The web page in a real browser. The stories are in browser.py.

load helpers
load http

# In a zone where it is about noon, so that no midnight falls into a story.
setup() { TZ=$(printf 'Etc/GMT%+d' $(($(date -u +%-H) - 12))) && export TZ; }
in_zone() { configure < <(echo "timezone = \"$TZ\"" && cat); }
browse() { no_proxy='*' /usr/bin/python3 "$BATS_TEST_DIRNAME/browser.py" "$1" 3>&- 4>&-; }

@test "with a mouse: a refusal offers the next slot, the price comes first, the job runs, extend and cancel" {
    in_zone <<<$'[workspace.default]\nmember_budget = 200\nbudget_period = "never"'
    browse mouse
}

@test "by keyboard: book and extend; a login ends, and its link works once" {
    in_zone </dev/null
    browse keyboard
}

@test "on a phone: two taps book, and a job at risk is shown and extended" {
    in_zone <<<'warning_lead = "10m"'
    browse phone
}

@test "a teammate adopts, a manager waives and cancels, and markup in names stays text" {
    in_zone <<<$'undo_window = "0s"\n[workspace.default]\nmanagers = ["alice"]\nteam_mode = true\npool_budget = 500'
    browse manager
}

@test "behind a sign-on proxy no link is needed, and another site can change nothing" {
    in_zone < <(certify site && share_secret)
    mkdir elsewhere
    in_background /usr/bin/python3 -m http.server --bind 127.0.0.1 --directory elsewhere 8000
    eventually curl --noproxy '*' -sf http://localhost:8000/
    browse proxy
}

@test "a series is booked and cancelled while the balance is refused, and the refusal is shown" {
    in_zone <<<$'[workspace.default]\nmanagers = ["alice"]'
    browse refusals
}

@test "Book, Extend and Adopt ask again when the price has risen" {
    in_zone <<<$'[workspace.default]\nteam_mode = true'
    browse prices
}

@test "cancelling the rest of a series lists its dates and jobs, and a penalty that creeps up takes one press" {
    in_zone <<<'undo_window = "0s"'
    browse series
}

@test "no edit, lost answer or restart makes a change twice, and a booking leaves nothing set for the next" {
    in_zone <<<$'[workspace.default]\nmanagers = ["alice"]'
    browse presses
}

@test "a tab never acts as the user of another tab, and a Log out that fails still logs the browser out" {
    in_zone </dev/null
    browse tabs
}

@test "the page says when gpuresv only observes, or is turned off" {
    in_zone <<<'mode = "observe"'
    browse standby
}

@test "the page counts the hours of the cluster's zone across clock changes" {
    configure <<<'timezone = "America/Los_Angeles"'
    browse clock_change
}
