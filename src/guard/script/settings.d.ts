// What `guard/source.rs` puts in front of the script.

export interface Rule {
  verb: string;
  selector: string;
  allowed: boolean;
  approval: boolean;
  /** Its part of `data-agent-limits`. */
  limits: string;
  /** Its selector is just `*`. */
  universal: boolean;
  /** It matches the `html` or `body` of every page. */
  pageWide: boolean;
}

/** One member of a rule's selector list. */
export interface Member {
  rule: number;
  selector: string;
  /** The higher wins. `strict` ranks 0. */
  rank: number;
  universal: boolean;
  /** A change outside an element and its ancestors can make it match. */
  structural: boolean;
}

export const settings: {
  /** Tells the proxy which rules the numbers in a claim refer to. */
  version: string;
  /** Where writes to other hosts are judged. */
  elsewhere: string;
  strict: boolean;
  verbs: string[];
  rules: Rule[];
  members: Member[];
};
