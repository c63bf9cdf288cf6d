// Compiled and run by test_packages.py in a project that has only the built package, on an empty store.
import assert from "node:assert/strict";
import { Umpire, choice, noul, score } from "umpire-client";

const umpire = new Umpire();
const questions = {
  desk: choice("Which desk?", { bill: null, "carte volée": "lost or stolen" }),
  mood: score("What is the mood?", ["bad", "good"]),
  spam: noul("Is it spam?"),
};
const labels = { desk: "carte volée", mood: 1, spam: true };
const state = { text: "é%20#\n".repeat(2000) };

const { id } = (await umpire.ask({ state, questions })).x_umpire;
assert(id);
const { items, waiting } = await umpire.reviews({ limit: 5 });
assert.deepEqual([waiting, items.length, items[0].id, items[0].state], [1, 1, id, state]);
assert.deepEqual((await umpire.reviews()).items, []);
assert.deepEqual(await umpire.release({ ids: [id], skip: true }), { released: 1 });

assert.deepEqual(await umpire.feedback({ id, labels, reviewer: "helpdesk" }), { id, labels });
const withdrawn = await umpire.feedback({ id, labels: { spam: null } });
assert.deepEqual(Object.keys(withdrawn.labels), ["desk", "mood"]);
const added = await umpire.feedback({ state: [state], questions, labels: { mood: 0 } });
assert.deepEqual(added.labels, { mood: 0 });

const mood = (await umpire.quality()).questions.find((question) => question.id === "mood");
assert.deepEqual([mood?.state, mood?.labels.all, mood?.version], ["collecting", 2, null]);

// @ts-expect-error: feedback needs an id, or a state with its questions
await assert.rejects(umpire.feedback({ labels }), /state/);
await assert.rejects(umpire.feedback({ id, labels: { desk: "sales" } }), /labels\.desk/);
await assert.rejects(umpire.reviews({ limit: 0 }), /limit/);
await assert.rejects(new Umpire({ apiKey: "ask-key" }).reviews(), /scope/);
assert.deepEqual(await umpire.forget({ id }), { forgotten: 1 });
await assert.rejects(umpire.feedback({ id, labels }), { status: 404 });
console.log("done");
