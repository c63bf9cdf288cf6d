// Compiled and run by test_packages.py in a project that has only the built package.
import assert from "node:assert/strict";
import { APIError, Umpire, choice, inOrder, isConfident, noul, score, withSettings } from "umpire-client";

const umpire = new Umpire();
const questions = {
  desk: choice("Which desk?", { bill: null, card: "lost or stolen" }),
  mood: score("What is the mood?", ["bad", "good"]),
  spam: withSettings(noul("Is it spam?"), { yes_above: 1, no_below: 0 }),
};

const reply = await umpire.ask({ state: "card lost", questions, min_confidence: 0 });
const stock = await umpire.systemOne({ state: "card lost", questions });
const desk: "bill" | "card" = reply.answers.desk.choice;
// @ts-expect-error: a noul has no choice
assert.equal(reply.answers.spam.choice, undefined);
assert.deepEqual([reply.model, desk], ["t5", stock.answers.desk.choice]);
assert(isConfident(reply.answers.desk) && !isConfident(reply));
assert.deepEqual(reply.answers.spam.x_umpire.reasons, ["low_confidence"]);

const pair = await umpire.ask({ state: "card lost", questions, model: "t5+embed" });
assert.deepEqual(
  pair.answers.desk.x_umpire.models?.map(({ model }) => model),
  ["t5", "embed"],
);

// The daemon answers in the order that it was asked in, which only the reply's text shows.
const stars = choice("How many stars?", inOrder([["5", null], ["4", "good"], ["10", null]]));
let replied = "";
const listening = new Umpire({
  async fetch(url, init) {
    const response = await fetch(url, init);
    replied = await response.clone().text();
    return response;
  },
});
const rated = await listening.ask({ state: "fine", questions: { stars: withSettings(stars, {}) } });
const rating: "5" | "4" | "10" = rated.answers.stars.choice;
assert(rating in stars.criteria);
assert.match(replied, /"probabilities":\{"5":[\d.]+,"4":[\d.]+,"10":/);
const many = { states: ["help ".repeat(3000), "fine"], questions: { stars } };
replied = "";
await listening.batch({ ...many, long_state: "refuse" }).next();
assert.match(replied, /"probabilities":\{"5":[\d.]+,"4":[\d.]+,"10":/);

// The long state makes its request big enough for the SDK to compress.
const states = ["card lost", { text: "refund" }, "help ".repeat(3000), "thanks", "pay"];
const results = [];
for await (const result of umpire.batch({ states, questions, size: 2, long_state: "refuse" }))
  results.push(result instanceof APIError ? result.status : result.answers);
assert.equal(results.length, states.length);
assert.equal(results[2], 400);
assert.deepEqual(results[3], (await umpire.ask({ state: states[3], questions })).answers);

await assert.rejects(umpire.batch({ states, questions, model: "gpt" }).next(), /gpt/);
await assert.rejects(umpire.batch({ states, questions, size: NaN }).next(), /size/);
await assert.rejects(new Umpire({ apiKey: "wrong" }).ask({ state: "a", questions }), /API key/);
console.log("done");
