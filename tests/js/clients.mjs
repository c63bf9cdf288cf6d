// Asks the daemon at TYPESAFE_BASE_URL through each client, and prints what they got as JSON.
import { createTypeSafeAi } from "@ai-sdk/typesafe-ai";
import { createOpenRouter } from "@openrouter/ai-sdk-provider";
import { OpenRouter } from "@openrouter/sdk";
import { TypeSafeClient } from "@typesafe-ai/sdk";
import { experimental_decide, experimental_evaluate } from "ai";

const { TYPESAFE_BASE_URL: url, TYPESAFE_API_KEY: apiKey } = process.env;
const { state, questions } = JSON.parse(process.argv[2]);

// Some of these clients fall back to their hosted service, so nothing else may be reached.
let lastRequest;
const realFetch = fetch;
globalThis.fetch = (input, options) => {
  const request = new Request(input, options);
  if (!request.url.startsWith(`${url}/`)) throw new Error(`not the daemon: ${request.url}`);
  lastRequest = request.clone();
  return realFetch(request);
};

async function outcomes(ask) {
  const { answers } = await ask("jev-latest");
  const encoding = lastRequest.headers.get("content-encoding");
  const sent = encoding ? { state } : await lastRequest.json();
  const error = await ask("gpt").catch((thrown) => thrown);
  const status = error.status ?? error.statusCode;
  return { answers, encoding, state: sent.state, status, message: error.message };
}

const official = new TypeSafeClient();
const openRouter = new OpenRouter({ apiKey, serverURL: `${url}/api/v1` });
const vercel = createTypeSafeAi({ apiKey, baseURL: `${url}/v1` });
const openRouterProvider = createOpenRouter({ apiKey, baseURL: `${url}/api/v1` });
const vercelQuestions = { ...questions, late: { ...questions.late, type: "boolean" } };

const clients = {
  official: await outcomes((model) => official.systemOne({ model, state, questions })),
  openRouter: await outcomes((model) =>
    openRouter.systemOne.create({ decisionsRequest: { model, state, questions } }),
  ),
  openRouterAlpha: await outcomes((model) =>
    openRouter.alpha.decisions.create(
      { decisionsRequest: { model, state, questions } },
      { serverURL: url },
    ),
  ),
  vercel: await outcomes((model) =>
    experimental_decide({ model: vercel.decisionModel(model), state, questions: vercelQuestions }),
  ),
  openRouterProvider: await outcomes((model) =>
    experimental_evaluate({
      model: openRouterProvider.evaluationModel(model),
      state,
      questions: vercelQuestions,
    }),
  ),
};
const models = await official.models.list();
console.log(JSON.stringify({ clients, models }));
