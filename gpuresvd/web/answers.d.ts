// The daemon's answers, as far as the page reads them. openapi.yaml describes them in full.

interface Me {
  user: string;
  uid: number;
  can_log_out: boolean;
  mode: "enforce"|"observe"|"disabled";
  workspaces: {name: string; manager: boolean; team_mode: boolean; default: boolean}[];
  support_contact: string|null;
  now: string;
  zone: {from: string; offset: number; name: string}[];
}

interface Reservation {
  id: number;
  name: string|null;
  kind: "booking"|"lease"|"best_effort";
  state: "upcoming"|"open"|"degraded"|"ended"|"cancelled"|"no_show";
  user: string;
  workspace: string;
  class: string;
  gpus: number;
  start: string;
  end: string|null;
  cost: number|null;
  penalty: number|null;
  nodes: string[];
  job: string|null;
  team: boolean;
  per_user: number|null;
  keep: boolean;
  series: number|null;
  occurrences?: Reservation[];
  total_cost?: number;
}

/** The answer to a change. Only a dry run has `max_price`, and the page reads it of no other. */
interface Change extends Reservation {
  price: number;
  max_price: number;
  repeated?: boolean;
}

/** The answer to a cancellation or an adoption. */
interface Loss extends Change {
  stops: string[];
  shortened_jobs: string[];
  waiting_jobs: string[];
  previous_user?: string;
}

interface Availability {
  class: string;
  gpus: number;
  rate: number;
  timeline: {start: string; end: string; free: number; maintenance: number}[];
  earliest?: string|null;
}

interface MaintenanceWindow {
  name: string;
  start: string;
  end: string|null;
  nodes: string;
  kind: string;
}

interface Job {
  job: string;
  name: string;
  user: string;
  state: "waiting"|"starting"|"guaranteed"|"overstaying"|"best_effort"|"stopping";
  code: string;
  message: string;
  waiting_helps: boolean;
  estimated_start: string|null;
  gpus?: string;
  guaranteed_until?: string|null;
  earliest_stop?: string|null;
  extendable?: boolean;
}

interface JobEvent {
  time: string;
  job: string|null;
  reservation: number|null;
  code: string;
  message: string;
}

interface BudgetAccount {
  budget: number|null;
  spent: number;
  left: number|null;
  entries?: {time: string; reservation: number | null; what: string; by: string; amount: number}[];
}

interface Balance {
  workspace: string;
  renews: string|null;
  member: BudgetAccount;
  pool: BudgetAccount|null;
}

interface Usage {
  user: string;
  booked_hours: number;
  used_hours: number;
  leased_hours: number;
  overstay_hours: number;
  no_shows: number;
  cost: number;
}

/** In seconds since 1970. The end is the first second outside. */
interface Span {
  start: number;
  end: number;
}

type Content = Node|string|null|undefined|false;
type Arguments = Record<string, string|number|boolean|string[]>;
