/** The bodies of the review loop's routes. A daemon has them only with `--store`. */
import type { Questions } from "@typesafe-ai/sdk";

import type { Answer, State } from "./types.js";

/** A choice's option by name, a score's level from 0, or a noul's true or false. */
export type Label = string | number | boolean;

/** For a stored decision by its id, or for any text with its questions. */
export type FeedbackRequest = ({ id: string } | { state: State; questions: Questions }) & {
  /** By question. Another label corrects an earlier one, and null withdraws it. */
  labels: Readonly<Record<string, Label | null>>;
  reviewer?: string;
  /** The default is "person". A model's label never replaces a person's. */
  source?: "person" | "model";
};

export interface Feedback {
  readonly id: string;
  /** All that now stand for the decision. */
  readonly labels: Readonly<Record<string, Label>>;
}

export interface ReviewItem {
  readonly id: string;
  readonly state: State;
  /** Those that need a label. */
  readonly questions: Questions;
  /** Empty if the item is blind. */
  readonly answers: Readonly<Partial<Record<string, Answer>>>;
  readonly why: "unsure" | "blind";
  /** If the state is a raw mail: what a mail program would show of it. */
  readonly mail?: { readonly subject: string; readonly body: string };
}

export interface Reviews {
  readonly items: readonly ReviewItem[];
  /** Items in the queue, leased ones and these included. Counting stops at 10,000. */
  readonly waiting: number;
  readonly lease_seconds: number;
}

/** Confident answers that were drawn at random and labelled. The interval is Wilson's 95%. */
export interface Audited {
  readonly count: number;
  readonly wrong: number;
  readonly error: number | null;
  readonly low: number | null;
  readonly high: number | null;
}

/** A learnt version, and how it did on the random sample at the time. */
export interface Version {
  readonly number: number;
  readonly created: string;
  readonly kind: "fit" | "tuned";
  readonly model: string;
  readonly labels: number;
  readonly random: number;
  readonly accuracy: number;
  readonly automated: number;
  readonly error: number | null;
}

/** One version's answers in an hour, or in a day when older than two days. */
export interface Period {
  readonly time: string;
  readonly version: number | null;
  readonly decisions: number;
  readonly automated: number;
  readonly audited: Audited;
  readonly drift: number;
}

export interface QuestionQuality {
  /** Tells apart two wordings that share an id. */
  readonly key: string;
  readonly id: string;
  readonly type: "choice" | "score" | "noul";
  readonly instructions: string;
  /** "collecting" has no version yet. "stale" missed its target, so all answers need review. */
  readonly state: "collecting" | "serving" | "stale";
  readonly max_error: number | null;
  readonly audit_rate: number;
  readonly decisions: number;
  /** The share of the latest answers that was confident. */
  readonly automated: number | null;
  readonly audited: Audited;
  /** The score is from 0 to 2, and an alarm begins at 1. */
  readonly drift: { readonly score: number; readonly alarm: boolean };
  readonly labels: { readonly all: number; readonly random: number };
  readonly version: Version | null;
  readonly history: readonly Period[];
}

export interface Quality {
  /** Whether a refit is due or under way. */
  readonly learning: boolean;
  readonly questions: readonly QuestionQuality[];
}
