/** A client for the umpire daemon: the official SDK, plus verdicts, batches and reviews. */
import { APIError, TypeSafeClient, TypeSafeError } from "@typesafe-ai/sdk";
import type {
  Fetch,
  Question,
  Questions,
  RequestOptions,
  TypeSafeClientConfig,
} from "@typesafe-ai/sdk";

import type { Feedback, FeedbackRequest, Quality, Reviews } from "./review.js";
import type {
  Answer,
  AskRequest,
  BatchRequest,
  BatchResult,
  QuestionSettings,
  Reply,
} from "./types.js";

export { APIError, TypeSafeError, choice, noul, score } from "@typesafe-ai/sdk";
export type * from "./review.js";
export type * from "./types.js";

const DEFAULT_URL = "http://127.0.0.1:8080";
const BATCH_SIZE = 16;
const BATCH_TIMEOUT_MS = 120_000;

/** The SDK calls only its own paths. A call to another is marked, and redirected on its way out. */
const PATH_MARK = "x-umpire-path";
const BODY_MARK = "x-umpire-body";

function redirecting(send: Fetch): Fetch {
  return (url, init) => {
    const headers = new Headers(init?.headers);
    const [path, body] = [headers.get(PATH_MARK), headers.get(BODY_MARK)];
    if (!path) return send(url, init);
    headers.delete(PATH_MARK);
    headers.delete(BODY_MARK);
    if (body) headers.set("Content-Type", "application/json");
    if (body) headers.delete("Content-Encoding");
    const posted = body ? { method: "POST", body: decodeURI(body) } : {};
    return send(new URL(path, url).href, { ...init, headers, ...posted });
  };
}

/** The SDK parses a body and writes it again, which undoes inOrder(). Such a body goes around it. */
function markedFor(path: string, body: object, options: RequestOptions = {}): RequestOptions {
  const json = JSON.stringify(body);
  const survives = json === JSON.stringify(JSON.parse(json));
  const marks = { [PATH_MARK]: path, [BODY_MARK]: survives ? "" : encodeURI(json) };
  return { ...options, headers: { ...options.headers, ...marks } };
}

function variable(name: string): string | undefined {
  const { process } = globalThis as { process?: { env: Record<string, string | undefined> } };
  return process?.env[name];
}

async function* inParts<T>(
  items: Iterable<T> | AsyncIterable<T>,
  size: number,
): AsyncGenerator<T[]> {
  const part: T[] = [];
  for await (const item of items) if (part.push(item) >= size) yield part.splice(0);
  if (part.length > 0) yield part;
}

function withVerdicts<Q extends Questions>(reply: object): Reply<Q> {
  if (!("x_umpire" in reply))
    throw new TypeSafeError("The reply has no verdicts: the server is not umpire.");
  return reply as Reply<Q>;
}

/** Takes the options of `TypeSafeClient`. Its defaults are UMPIRE_URL and UMPIRE_API_KEY. */
export class Umpire extends TypeSafeClient {
  constructor(config: TypeSafeClientConfig = {}) {
    super({
      ...config,
      // Never left to the SDK, whose defaults would send the text to the hosted service.
      baseURL: config.baseURL || variable("UMPIRE_URL") || DEFAULT_URL,
      apiKey: config.apiKey || variable("UMPIRE_API_KEY") || "none",
      defaultModel: config.defaultModel ?? "jev-latest",
      fetch: redirecting(config.fetch ?? ((url, init) => fetch(url, init))),
    });
  }

  async ask<const Q extends Questions>(
    request: AskRequest<Q>,
    options?: RequestOptions,
  ): Promise<Reply<Q>> {
    const { state, questions, model = this.defaultModel, ...x_umpire } = request;
    const body = { state, questions, model, x_umpire };
    return withVerdicts(await this.systemOne(body, markedFor("systemone", body, options)));
  }

  /** One result for each state, in order. */
  async *batch<const Q extends Questions>(
    request: BatchRequest<Q>,
    options: RequestOptions = {},
  ): AsyncGenerator<BatchResult<Q>> {
    const { states, size = BATCH_SIZE, questions, model, ...x_umpire } = request;

    if (typeof states === "string")
      throw new TypeSafeError("states is a single string; pass an array of them.");
    if (!(size >= 1)) throw new TypeSafeError("size must be at least 1.");
    for await (const part of inParts(states, size)) {
      const body = {
        state: "",
        states: part,
        questions,
        model: model ?? this.defaultModel,
        x_umpire,
      };
      const marked = markedFor("batch", body, { timeout: BATCH_TIMEOUT_MS, ...options });
      const { data, response } = await this.systemOne(body, marked).withResponse();
      const { results } = data as unknown as { results: { error?: { code: number } }[] };

      for (const result of results)
        yield result.error
          ? APIError.fromResponse(result.error.code, result, response.headers)
          : withVerdicts(result);
    }
  }

  /** The items that most need a label. Nobody else gets them while their lease lasts. */
  reviews({ limit = 10 } = {}, options?: RequestOptions): Promise<Reviews> {
    return this.#call(`reviews?limit=${encodeURIComponent(limit)}`, options);
  }

  /** Gives leased items back, with `skip` to the end of the queue. */
  release(
    request: { ids: readonly string[]; skip?: boolean },
    options?: RequestOptions,
  ): Promise<{ released: number }> {
    return this.#call("reviews/release", options, request);
  }

  /** Gives, corrects or withdraws labels. */
  feedback(request: FeedbackRequest, options?: RequestOptions): Promise<Feedback> {
    return this.#call("feedback", options, request);
  }

  /** Deletes every decision that has this one's text. */
  forget(request: { id: string }, options?: RequestOptions): Promise<{ forgotten: number }> {
    return this.#call("forget", options, request);
  }

  quality(options?: RequestOptions): Promise<Quality> {
    return this.#call("quality", options);
  }

  /** Posts the body, or else GETs, with the SDK's key, retries and errors. */
  async #call<T>(path: string, options: RequestOptions = {}, body?: object): Promise<T> {
    const marks = { [PATH_MARK]: path, [BODY_MARK]: body ? encodeURI(JSON.stringify(body)) : "" };
    const call = this.models.list({ ...options, headers: { ...options.headers, ...marks } });
    return (await (await call.asResponse()).json()) as T;
  }
}

/** A copy of the question with thresholds of its own. */
export function withSettings<T extends Question>(
  question: T & { x_umpire?: QuestionSettings },
  settings: QuestionSettings,
): T {
  return { ...question, x_umpire: { ...question.x_umpire, ...settings } };
}

/** An object whose keys ask() and batch() send in this order. A plain one sorts "5" after "4". */
export function inOrder<const K extends string, const V>(
  entries: Iterable<readonly [K, V]>,
): Readonly<Record<K, V>> {
  const map = new Map(entries);
  const object = Object.freeze(Object.fromEntries(map)) as Record<K, V>;
  return new Proxy(object, { ownKeys: () => [...map.keys()] });
}

/** Whether an answer, or every answer of a reply, is safe to act on without review. */
export function isConfident(subject: Answer | Reply): boolean {
  const answers = "answers" in subject ? Object.values(subject.answers) : [subject];
  return answers.every(({ x_umpire }) => x_umpire.verdict === "confident");
}
