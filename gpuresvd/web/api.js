// Calls to the daemon, and the login that they carry.

// Not a cookie, which every port of the host would get: on localhost, that is anyone's notebook server.
const tokenKey = "gpuresv-login";
const longestWait = 20_000;

/** @type {number | null} */
let shownUid = null;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code: string, detail: string, retryable?: boolean, not_before?: string | null}} answer
   * @param {string | null} [token] The login that the call carried.
   */
  constructor(status, answer, token) {
    super(answer.detail);
    this.status = status;
    this.token = token;
    this.code = answer.code;
    this.retryable = answer.retryable ?? false;
    this.notBefore = answer.not_before ?? null;
  }
}

/**
 * @template Answer
 * @param {string} path
 * @param {Arguments} [body]
 * @param {string | null} [token]
 * @returns {Promise<Answer>}
 */
async function call(path, body, token = localStorage.getItem(tokenKey)) {
  const headers = new Headers({"Gpuresv-Page": "1", "Content-Type": "application/json"});
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (shownUid !== null) headers.set("Gpuresv-Uid", String(shownUid));
  const request = body ? {method: "POST", body: JSON.stringify(body)} : {};
  const patience = new AbortController();
  setTimeout(() => patience.abort(), longestWait);
  try {
    const response = await fetch(`api/v1/${path}`, {...request, headers, redirect: "manual", signal: patience.signal});
    // Only a sign-on proxy redirects.
    if (response.type === "opaqueredirect")
      throw new Refusal(0, {code: "unauthenticated", detail: "Your sign-on has ended. Reload this page."});
    const answer = await response.json();
    if (response.ok) return answer;
    throw new Refusal(response.status, answer, token);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const advice = body?.idempotency_key ? "The change may have been made." : "Jobs and bookings are safe.";
    throw new Refusal(0, {code: "ServiceUnavailable", detail: `gpuresv does not answer. ${advice}`, retryable: true});
  }
}

/**
 * @template Answer
 * @param {string} path
 * @param {Arguments} [query]
 * @returns {Promise<Answer>}
 */
export function get(path, query = {}) {
  return call(`${path}?${
      Object.entries(query).map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&")}`);
}

/**
 * @template Answer
 * @param {string} path
 * @param {Arguments} body
 * @returns {Promise<Answer>}
 */
export function post(path, body) { return call(path, body); }

/**
 * For what a view can do without, such as a balance that a reservation app keeps.
 * @template Answer
 * @param {string} path
 * @param {Arguments} query
 * @returns {Promise<Answer | Refusal>}
 */
export async function getOrRefusal(path, query) {
  try {
    return await get(path, query);
  } catch (error) {
    if (error instanceof Refusal && error.status > 401) return error;
    throw error;
  }
}

/**
 * From now on the daemon refuses this tab's calls if the browser's login, which all tabs share, is another user's.
 * @param {Me} me
 */
export function actOnlyAs(me) { shownUid ??= me.uid; }

/**
 * Says whether the daemon is known to have ended it.
 * @param {string | null} token
 */
async function endLogin(token) {
  try {
    if (token) await call("logout", {}, token);
    return true;
  } catch (error) {
    return error instanceof Refusal && error.status === 401 && error.code === "unauthenticated";
  }
}

/** @param {string} link */
export async function logIn(link) {
  /** @type {{token: string}} */
  const login = await post("login", {link});
  const replaced = localStorage.getItem(tokenKey);
  localStorage.setItem(tokenKey, login.token);
  // Nobody could log out of it any more.
  await endLogin(replaced);
}

/** The browser forgets the login first, so that nothing can keep it logged in. Says whether the daemon ended it too. */
export function logOut() {
  const token = localStorage.getItem(tokenKey);
  localStorage.removeItem(tokenKey);
  return endLogin(token);
}

/** @param {() => void} notice Called when another tab logs in or out. */
export function watchLogin(notice) {
  addEventListener("storage", ({key}) => (key === tokenKey || key === null) && notice());
}

export function hasLogin() { return localStorage.getItem(tokenKey) !== null; }

/**
 * A login that was made while the refused call was under way stays.
 * @param {Refusal} refusal
 */
export function forgetLogin({token}) {
  if (token === localStorage.getItem(tokenKey)) localStorage.removeItem(tokenKey);
}

/** @param {unknown} error */
export function messageOf(error) { return error instanceof Error ? error.message : String(error); }
