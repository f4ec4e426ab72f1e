// Calls to the /v1 API.

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const stringOrNumber = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

// parse keeps every number as its text: a float would round amounts.
const parse = (json) => JSON.parse(json.replace(stringOrNumber, (token) => (token[0] === '"' ? token : `"${token}"`)));

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

// get takes a path under /v1 that is escaped already. It is asked relative to the page, which may be behind a proxy.
export async function get(path) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`.${path}`, { headers, signal: AbortSignal.timeout(10_000) });
  const body = parse(await response.text());
  if (!response.ok) throw new Refusal(body);
  return body;
}

// latestOnly wraps a request and what shows its outcome, so that a slow answer never replaces a newer one.
export function latestOnly(ask, show, fail) {
  let latest = 0;
  return async () => {
    const turn = ++latest;
    await ask().then(
      (answer) => turn === latest && show(answer),
      (error) => turn === latest && fail(error),
    );
  };
}
