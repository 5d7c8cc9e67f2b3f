// A traced run with scores, through Langfuse's SDK. The argument names the client's package:
// version 5 sends scores as ingestion events, and version 6 as a list.

import { LangfuseSpanProcessor } from "@langfuse/otel";
import { startActiveObservation } from "@langfuse/tracing";
import { NodeSDK } from "@opentelemetry/sdk-node";

const [client, agentName] = process.argv.slice(2);
const { LangfuseClient } = await import(client);
const sdk = new NodeSDK({ spanProcessors: [new LangfuseSpanProcessor()] });
sdk.start();
const langfuse = new LangfuseClient();

const PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const content = [
  { type: "text", text: "Hello" },
  { type: "image_url", image_url: { url: PIXEL } },
];

const traceId = startActiveObservation(
  agentName,
  (agent) => {
    agent.update({ input: "Hello" });
    const look = agent.startObservation("look", { input: {} }, { asType: "tool" });
    langfuse.score.observation(look, { name: "relevance", value: 0.9 });
    look.end();

    const output = [{ id: "faq", content: "Open at nine.", score: 0.75 }];
    agent.startObservation("manual", { input: "hours", output }, { asType: "retriever" }).end();

    const call = {
      model: "gpt-4o",
      modelParameters: { temperature: 0.2 },
      input: [{ role: "user", content }],
      output: { role: "assistant", content: "We open at nine." },
    };
    agent.startObservation("answer", call, { asType: "generation" }).end();
    return agent.traceId;
  },
  { asType: "agent" },
);
langfuse.score.create({ traceId, name: "thumb", value: "down", comment: "Too slow" });
langfuse.score.create({ traceId, name: "resolved", value: 0, dataType: "BOOLEAN" });
langfuse.score.create({ sessionId: "s", name: "whole", value: 1 });
await langfuse.flush();
await sdk.shutdown();
await langfuse.prompt.get("greeting", { maxRetries: 0 }).catch((it) => console.log(it.message));
