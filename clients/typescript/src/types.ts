import type {
  APIError,
  Question,
  Questions,
  ResultFor,
  SystemOneRequest,
  Usage,
} from "@typesafe-ai/sdk";

/** Every threshold that is set, at any level, must pass. */
export interface Thresholds {
  /** Less confident answers need review. A noul's confidence is |2p - 1|. */
  min_confidence?: number;
  /** A noul is a confident yes only from here up. */
  yes_above?: number;
  /** A noul is a confident no only from here down. */
  no_below?: number;
}

export interface Settings extends Thresholds {
  /** What to do with a state that the model cannot read at once. */
  long_state?: "windows" | "cut" | "refuse";
  /** How the state is read: "plain" as it is, "email" without quoted history, and so on. */
  text_format?: "auto" | "plain" | "email" | "html";
  /** The state's language, such as "en". A model that lacks it asks for review. */
  language?: string;
}

export interface QuestionSettings extends Thresholds {
  /** How the answers from a long state's windows become one. */
  combine?: "any" | "all" | "mean";
}

export type State = SystemOneRequest["state"];

export interface AskRequest<Q extends Questions> extends Settings {
  state: State;
  questions: Q;
  /** A served name, or two joined by "+" for a cross-check. */
  model?: string;
}

export interface BatchRequest<Q extends Questions> extends Omit<AskRequest<Q>, "state"> {
  states: (Iterable<State> | AsyncIterable<State>) & object;
  /** How many states are sent at a time. */
  size?: number;
}

/** What one model of a pair answered. A noul's options are "false" and "true". */
export interface View {
  readonly model: string;
  readonly probabilities: Readonly<Record<string, number>>;
}

export interface Verdict extends Readonly<Thresholds> {
  readonly verdict: "confident" | "review";
  /** Why it needs review, such as "low_confidence". Later daemons may add more. */
  readonly reasons: readonly string[];
  /** The id of a calibration file, or "default" or "none". */
  readonly calibration: string;
  readonly windows: number;
  readonly tokens_dropped: number;
  /** What was set aside before the state was read, such as "quoted_history". */
  readonly cleaned?: readonly string[];
  readonly advice?: string;
  readonly check?: "agreed" | "disagreed" | "skipped" | "failed";
  readonly models?: readonly View[];
}

export type Answer<T extends Question = Question> = ResultFor<T> & { readonly x_umpire: Verdict };

export interface Reply<Q extends Questions = Questions> {
  readonly model: string;
  readonly answers: { readonly [K in keyof Q]: Answer<Q[K]> };
  readonly usage: Usage;
  readonly x_umpire: {
    /** Changes whenever the models, calibrations or the server's thresholds do. */
    readonly fingerprint: string;
    /** What feedback names this decision by. Absent if it was not stored. */
    readonly id?: string;
    /** Why a daemon that has a store gave no id. */
    readonly not_stored?: "slow" | "unavailable";
  };
}

/** In a batch, the error that a state was refused with takes the place of its reply. */
export type BatchResult<Q extends Questions = Questions> = Reply<Q> | APIError;
