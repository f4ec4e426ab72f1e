// Calls to the /v1 API.

const patienceMillis = 8000;
const amountFields = new Set(["amount", "balance", "floor", "held", "in", "out", "requested", "sum"]);

/** A Failure is a request that brought no data. Its message is a sentence for people. */
export class Failure extends Error {
  /**
   * @param {string} code one of the API's codes, or "no_answer"
   * @param {string} cause
   */
  constructor(code, cause) {
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`);
    this.code = code;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (/** @type {string} */ value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/**
 * keepAmounts keeps an amount as its text: a float would round it.
 * @param {string} field
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepAmounts(field, value, context) {
  if (!amountFields.has(field)) return value;
  if (!context?.source) throw new Failure("old_browser", "this browser cannot read amounts exactly; please use a newer one");
  return context.source;
}

/**
 * get asks relative to the page, which may be behind a proxy. It fails only with a Failure.
 * @template T
 * @param {string} path under /v1, and escaped already
 * @returns {Promise<T>}
 */
export async function get(path, patience = patienceMillis) {
  const headers = new Headers(token.get() ? { Authorization: `Bearer ${token.get()}` } : {});
  try {
    const response = await fetch(`.${path}`, { headers, signal: AbortSignal.timeout(patience) });
    const body = JSON.parse(await response.text(), keepAmounts);
    if (!response.ok) throw new Failure(body.code, body.message);
    return body;
  } catch (error) {
    // Whatever else went wrong, such as a proxy's own error page, the instance's answer has not come.
    throw error instanceof Failure ? error : new Failure("no_answer", "the balancer does not answer");
  }
}

/**
 * accountPath puts the name in the query, since a browser would resolve the names "." and ".." in a path.
 * @param {string} account as spelling() gives it
 * @param {Record<string, string>} parameters
 */
export function accountPath(account, route = "", parameters = {}) {
  return `/v1/accounts/-${route}?name=${account}&${new URLSearchParams(parameters)}`;
}

/**
 * spelling is a row's key as it stands in a path or a query. Only so can the page hold one that is not UTF-8.
 * @param {Row} row
 */
export const spelling = (row) => row.escaped?.replace(/[+&=]/g, encodeURIComponent) ?? encodeURIComponent(row.name ?? row.key ?? "");

/**
 * queryOf returns the query of an answer's link to its next page.
 * @param {string} next
 */
export const queryOf = (next) => new URLSearchParams(next.slice(next.indexOf("?")));
