// Logs in, shows the view that the address names and keeps it current.

import {actOnlyAs, forgetLogin, get, hasLogin, logIn, logOut, messageOf, Refusal, watchLogin} from "./api.js";
import {loadBalance} from "./balance.js";
import {loadBook} from "./book.js";
import {clearNews, closeDialog} from "./change.js";
import {setClock} from "./clock.js";
import {button, fill, part} from "./dom.js";
import {loadJobs, warnOfRisk} from "./jobs.js";
import {loadReservations} from "./reservations.js";
import {loadWorkspace} from "./workspace.js";

const refreshEvery = 10_000;
const modeNotes = {
  enforce: "",
  observe: "gpuresv only observes: nothing here is really booked, charged, held or stopped.",
  disabled: "gpuresv is turned off: Slurm alone runs the jobs, and bookings are refunded meanwhile."
};

/**
 * Each fetches what its view needs, and returns the function that shows it.
 * @type {Record<string, (me: Me, jobs: Job[]) => Promise<() => void>>}
 */
const views = {
  book: loadBook,
  reservations: loadReservations,
  jobs: loadJobs,
  balance: loadBalance,
  workspace: loadWorkspace
};

let refreshes = 0;

/** @param {string | null} view Null while nobody is logged in. */
function reveal(view) {
  for (const name of Object.keys(views)) part(`${name}-view`).hidden = name !== view;
  for (const link of part("views").querySelectorAll("a")) {
    if (link.hash === `#${view}`)
      link.setAttribute("aria-current", "page");
    else
      link.removeAttribute("aria-current");
  }
  part("logged-out").hidden = view !== null;
  part("views").hidden = part("account").hidden = view === null;
  fill(part("trouble"));
}

/** @param {Content[]} problem */
function showLoggedOut(...problem) {
  refreshes++;
  if (problem.length > 0) fill(part("login-problem"), ...problem);
  warnOfRisk([]);
  clearNews();
  closeDialog();
  reveal(null);
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof Refusal) || error.status !== 401)
    return fill(
        part("trouble"), messageOf(error),
        error instanceof Refusal && error.retryable && " This page tries again by itself.");
  if (error.code === "other_user")
    return showLoggedOut(`${error.message} `, button("Go on as that user", "", () => location.reload()));
  showLoggedOut(...(hasLogin() ? [error.message] : []));
  forgetLogin(error);
}

async function refresh() {
  const own = ++refreshes;
  try {
    /** @type {[Me, Job[]]} */
    const [me, jobs] = await Promise.all([get("me"), get("jobs")]);
    actOnlyAs(me);
    setClock(me);
    const manages = me.workspaces.some(({manager}) => manager);
    const view =
        Object.keys(views).find((name) => location.hash === `#${name}` && (name !== "workspace" || manages)) ?? "book";
    const show = await views[view](me, jobs);
    if (own !== refreshes) return;
    show();
    warnOfRisk(jobs);
    fill(part("mode"), modeNotes[me.mode]);
    fill(part("user"), me.user);
    part("log-out").hidden = !me.can_log_out;
    part("workspace-link").hidden = !manages;
    reveal(view);
  } catch (error) {
    if (own === refreshes) showFailure(error);
  }
}

async function followAddress() {
  const link = new URLSearchParams(location.hash.slice(1)).get("login");
  clearNews();
  if (link !== null) {
    refreshes++;
    history.replaceState(null, "", "#book");
    try {
      await logIn(link);
      // Nothing that an earlier user saw or typed stays behind.
      return location.reload();
    } catch (error) {
      fill(part("login-problem"), messageOf(error));
    }
  }
  await refresh();
}

async function leave() {
  showLoggedOut("Logging out…");
  if (await logOut()) return location.reload();
  showLoggedOut(
      "This browser is logged out, but gpuresv did not confirm that the login has ended. " +
      "If someone may have copied it, run “gpuresv web --logout”.");
}

function refreshIfSeen() {
  if (!document.hidden && (part("logged-out").hidden || hasLogin())) refresh();
}

part("log-out").addEventListener("click", leave);
watchLogin(() => (hasLogin() ? refresh() : showLoggedOut("This login has ended.")));
for (const id of ["own-past", "managed-past", "managed-workspace"]) part(id).addEventListener("change", refresh);
addEventListener("changed", refresh);
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", refreshIfSeen);
setInterval(refreshIfSeen, refreshEvery);
followAddress();
