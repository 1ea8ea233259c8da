// A manager's view of a workspace.

import {get, getOrRefusal, Refusal} from "./api.js";
import {budgetSummary} from "./balance.js";
import {figure, fill, find, make, part, su, table} from "./dom.js";
import {jobTable} from "./jobs.js";
import {reservationTable} from "./reservations.js";

/** @param {Refusal} refusal */
function instead(refusal) { return make("p", {class: "hint"}, refusal.message); }

/** @param {Usage[]} usage */
function usageTable(usage) {
  return table(usage, "Nothing was used.", {
    Member: (row) => row.user,
    Booked: (row) => figure(row.booked_hours),
    "Of that used": (row) => figure(row.used_hours),
    Leased: (row) => figure(row.leased_hours),
    Overstayed: (row) => figure(row.overstay_hours),
    "No-shows": (row) => figure(row.no_shows),
    Cost: (row) => su(row.cost),
  });
}

/** @param {Me} me */
export async function loadWorkspace(me) {
  const choice = find("managed-workspace", HTMLSelectElement);
  fill(choice, ...me.workspaces.filter(({manager}) => manager).map(({name}) => make("option", {value: name}, name)));
  const workspace = choice.value;
  /** @type {[Balance[] | Refusal, Reservation[], Job[], Usage[] | Refusal]} */
  const [balances, reservations, jobs, usage] = await Promise.all([
    getOrRefusal("balance", {workspace}),
    get("reservations", {workspace, all: find("managed-past", HTMLInputElement).checked}),
    get("jobs", {workspace}),
    getOrRefusal("usage", {workspace}),
  ]);
  return () => fill(
             part("workspace-report"),
             balances instanceof Refusal ? instead(balances) :
                                           budgetSummary("The pool", balances[0].pool, balances[0].renews),
             make("h2", {}, "Reservations"),
             reservationTable(reservations, me, "The workspace has none."),
             make("h2", {}, "Jobs"),
             jobTable(jobs, me),
             make("h2", {}, "GPU-hours in the last 30 days"),
             usage instanceof Refusal ? instead(usage) : usageTable(usage),
         );
}
