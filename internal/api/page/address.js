// The part of the page's address after "#". It holds all that the reader has chosen, so that a reload, Back and a copied link show the same.
//
//   #/?search=al&after=alice    #/accounts/alice?id=t-1&at=2024-05-01    #/dead-letters    #/declined

export class Address {
  /** @param {string} hash */
  constructor(hash) {
    const [, view = "", account = "", query = ""] = hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
    this.view = view;
    /** The account stays percent-encoded. */
    this.account = account.replace(/[+&=#;]/g, encodeURIComponent);
    this.query = new URLSearchParams(query);
  }

  /** @param {string} name */
  get(name) {
    return this.query.get(name) ?? "";
  }

  /**
   * with returns the link to this address with other parameters. An empty one is left out.
   * @param {Record<string, string>} changes
   */
  with(changes) {
    const entries = Object.entries({ ...Object.fromEntries(this.query), ...changes });
    const query = String(new URLSearchParams(entries.filter(([, value]) => value)));
    return `#/${this.view}${this.account && `/${this.account}`}${query && `?${query}`}`;
  }
}

export const here = () => new Address(location.hash);

/** @param {string} account percent-encoded */
export const accountLink = (account) => `#/accounts/${account}`;
