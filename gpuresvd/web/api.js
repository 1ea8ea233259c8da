// Calls to the daemon, and the login that they carry.

// Not a cookie, which every port of the host would get: on localhost, that is anyone's notebook server.
const tokenKey = "gpuresv-login";
const longestWait = 20_000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code: string, detail: string, retryable?: boolean, not_before?: string | null}} answer
   */
  constructor(status, answer) {
    super(answer.detail);
    this.status = status;
    this.code = answer.code;
    this.retryable = answer.retryable ?? false;
    this.notBefore = answer.not_before ?? null;
  }
}

/**
 * @template Answer
 * @param {string} path
 * @param {Arguments} [body]
 * @returns {Promise<Answer>}
 */
async function call(path, body) {
  const token = localStorage.getItem(tokenKey);
  const headers = new Headers({"Gpuresv-Page": "1", "Content-Type": "application/json"});
  if (token) headers.set("Authorization", `Bearer ${token}`);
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
    throw new Refusal(response.status, answer);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const advice = body && !body.dry_run ? "The change may have been made: look before you try again." :
                                           "Jobs and bookings are safe.";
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

/** @param {string} link */
export async function logIn(link) {
  /** @type {{token: string}} */
  const login = await post("login", {link});
  localStorage.setItem(tokenKey, login.token);
}

export function hasLogin() { return localStorage.getItem(tokenKey) !== null; }

export function forgetLogin() { localStorage.removeItem(tokenKey); }

/** @param {unknown} error */
export function messageOf(error) { return error instanceof Error ? error.message : String(error); }
