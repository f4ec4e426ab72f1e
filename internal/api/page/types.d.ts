// What the page reads of the API's answers. docs/openapi.yaml describes them.

/** An exact decimal as the API spells it, such as "-12.5". */
type Amount = string;
/** An ISO 8601 time in UTC. */
type Time = string;

interface Freshness {
  stale?: boolean;
  as_of?: Time;
}

/** A row of the balance job has a name, and one of the other jobs a key. */
interface Row {
  name?: string;
  key?: string;
  escaped?: string;
  count?: number;
  sum?: Amount;
}

type Collection = "accounts" | "counts" | "sums";

interface Account extends Row, Freshness {
  name: string;
  count: number;
  balance: Amount;
  time: Time;
  currency?: string;
  held?: Amount;
  floor?: Amount;
}

interface List extends Freshness {
  accounts?: Account[];
  counts?: Row[];
  sums?: Row[];
  next: string | null;
}

interface Ownership {
  partition: number;
  owner: string;
  standbys: string[];
}

interface BalanceAt extends Freshness {
  at: Time;
  count: number;
  balance: Amount;
  currency?: string;
}

interface Entry {
  id?: string;
  amount: Amount;
  time: Time;
  count: number;
  balance: Amount;
  outcome: "counted" | "declined" | "dead" | "in_transit" | "returned";
  reason?: string;
  command?: string;
  requested?: Amount;
  to?: string;
  from?: string;
  of?: string;
}

/** A dead letter, or an id from before there was a history, has only some of an entry's figures. */
type Found = Pick<Entry, "outcome"> & Partial<Entry>;

interface HistoryPage extends Freshness {
  transactions: Entry[];
  complete: boolean;
  next: string | null;
}

interface Span {
  start: Time;
  end: Time;
  count: number;
  balance: Amount;
  in: Amount;
  out: Amount;
  partial?: boolean;
}

type SpanKind = "windows" | "sessions";

interface SpanPage extends Freshness, Partial<Record<SpanKind, Span[]>> {
  whole_since: Time | null;
  kept_since: Time | null;
  next: string | null;
}

interface Refused {
  reason: string;
  detail: string;
  refused_at: Time;
  topic: string;
  partition: number;
  offset: number;
  key: string;
  value: string;
  truncated: boolean;
}

interface RefusedPage {
  topic: string;
  records: Refused[];
  next: string | null;
}

interface Task {
  task: number;
  state: string;
  stalled?: string;
  remaining: number;
  lags: { records: number; blocked: boolean }[];
}

interface Instance {
  instance: string;
  address: string;
  error?: string;
  kafka_error?: string;
  ready: boolean;
  records: number;
  tasks: Task[];
}

interface Status {
  job: string;
  group: string;
  inputs: string[];
  output: string;
  collection?: Collection;
  spans?: { window_millis?: number; hop_millis?: number; session_gap_millis?: number };
  tasks: number;
  ready: boolean;
  lag: number;
  dead_letters: number;
  instances: Instance[];
}
