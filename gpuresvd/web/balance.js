// What is spent and left of budgets.

import {getOrRefusal, Refusal} from "./api.js";
import {seconds, timeText} from "./clock.js";
import {fill, make, part, small, su, table} from "./dom.js";

const entriesShown = 50;

/**
 * @param {string} whose
 * @param {BudgetAccount | null} account
 * @param {string | null} renews
 */
export function budgetSummary(whose, account, renews) {
  if (!account) return null;
  const renewal = renews ? ` The period ends ${timeText(seconds(renews))}.` : "";
  if (account.budget === null)
    return make(
        "div", {}, make("h3", {}, whose), make("p", {class: "price"}, `${su(account.spent)} spent`),
        small(`There is no limit.${renewal}`));
  return make(
      "div",
      {},
      make("h3", {}, whose),
      make("p", {class: "price"}, `${su(account.left)} left`),
      make("meter", {max: String(account.budget), value: String(account.left), "aria-label": `${whose}, left`}),
      small(`${su(account.spent)} of ${su(account.budget)} are spent.${renewal}`),
  );
}

/** @param {Balance} balance */
function workspaceCard({workspace, member, pool, renews}) {
  const entries = member.entries ?? [];
  return make(
      "div",
      {class: "card"},
      make("h2", {}, `Workspace ${workspace}`),
      make("div", {class: "pair"}, budgetSummary("You", member, renews), budgetSummary("The pool", pool, renews)),
      table(entries.slice(-entriesShown).reverse(), "You have been charged nothing in this period.", {
        When: (entry) => timeText(seconds(entry.time)),
        What: (entry) => `${entry.what}, reservation ${entry.reservation}`,
        By: (entry) => entry.by,
        Amount: (entry) => su(entry.amount),
      }),
      entries.length > entriesShown &&
          small(`The latest ${entriesShown} are shown. “gpuresv balance --entries” has all.`),
  );
}

/** @param {Me} me */
export async function loadBalance(me) {
  /** @type {Balance[] | Refusal} */
  const balances = await getOrRefusal("balance", {entries: true});
  if (balances instanceof Refusal)
    return () => fill(part("balance-view"), make("p", {class: "card"}, balances.message));
  const none = make(
      "p", {class: "card"}, `You are in no workspace. Ask ${me.support_contact ?? "the cluster's administrators"}.`);
  return () => fill(part("balance-view"), ...(balances.length > 0 ? balances.map(workspaceCard) : [none]));
}
