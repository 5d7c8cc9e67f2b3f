import { useState } from "preact/hooks";
import type { Endpoints } from "../api/schema";
import { useApi } from "../api/use-api";
import { BASE } from "../project";
import { Copy, Tabs } from "../ui/controls";
import { Icon } from "../ui/icon";

const WAYS = { otel: "Any OpenTelemetry agent", python: "Python", typescript: "TypeScript" };

const PROGRAMS: Record<string, string> = {
  python: `import spanwarden

spanwarden.setup("my-agent")

@spanwarden.tool  # asks the gate before it acts
def read_file(path: str) -> str:
    return open(path).read()

with spanwarden.run("my-agent", task="Summarise the README") as run:
    run.finish(read_file("README.md")[:80])`,
  typescript: `import { readFile } from "node:fs/promises";
import { run, setup, tool } from "spanwarden";

setup({ serviceName: "my-agent" });

// Asks the gate before it acts.
const read = tool("read_file", ({ path }: { path: string }) => readFile(path, "utf8"));

await run({ agent: "my-agent", task: "Summarise the README" }, async (current) => {
  current.finish((await read({ path: "README.md" })).slice(0, 80));
});`,
};

export function Snippet({ text }: { text: string }) {
  return (
    <div class="snippet">
      <div class="passage">{text}</div>
      <Copy text={text} />
    </div>
  );
}

/** An address that listens on every interface is reached by the name that this page was. */
function reachable(address: string): string {
  return address.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname);
}

/** What the home page shows until the first run arrives. */
export function Connect() {
  const [way, setWay] = useState("otel");
  const endpoints = useApi<Endpoints>("/overview/endpoints").data;
  if (!endpoints) return null;
  const program = PROGRAMS[way];
  const variables = [
    `export OTEL_EXPORTER_OTLP_ENDPOINT=${location.protocol}//${reachable(endpoints.otlp_http)}`,
    ...(BASE ? ["export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20INGEST_TOKEN"] : []),
    program
      ? `export SPANWARDEN_API=${location.origin}`
      : "export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true",
  ];
  return (
    <section class="connect" aria-label="Connect an agent">
      <h2>Connect an agent</h2>
      <p class="muted">
        Spanwarden rebuilds runs from the telemetry that your agent already sends, and tells you
        which step was dangerous, which run went in circles, and which success was not one.
      </p>
      <Tabs label="Kind of agent" value={way} options={WAYS} onChange={setWay} />
      <Snippet text={variables.join("\n")} />
      {program && <Snippet text={program} />}
      <p class="muted">
        {program ? (
          <>
            The SDK is in <code>exporter-sdk/{way}</code>. With it, a risky call waits here for your
            decision.
          </>
        ) : (
          <>
            Then start your agent. gRPC goes to <code>{reachable(endpoints.otlp_grpc)}</code>.
            Without message content, steps cannot be assessed.
          </>
        )}
      </p>
      <p class="muted">
        To look around first, run <code>spanwarden serve --demo</code>. If nothing shows up,{" "}
        <code>spanwarden doctor</code> says what arrived and what was refused.
      </p>
      <p class="line tinted accent">
        <Icon name="running" /> Waiting for the first run
      </p>
    </section>
  );
}
