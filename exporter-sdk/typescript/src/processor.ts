import { createRequire } from "node:module";
import { ROOT_CONTEXT, TraceFlags, trace } from "@opentelemetry/api";
import { getNumberFromEnv } from "@opentelemetry/core";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import {
  BatchSpanProcessor,
  type ReadableSpan,
  type Span,
  type SpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { exportHeaders, settings, variable } from "./settings.js";
import { ofTrace } from "./state.js";

const EXPORT_DELAY_MS = 100;
const AGENT_MARKS = [
  "gen_ai.operation.name",
  "openinference.span.kind",
  "ai.operationId",
  "spanwarden.step.index",
];
/** The gate's modes are set per agent, so it must hear the name that the collector gives the run. */
const AGENT_NAMES = ["gen_ai.agent.name", "agent.name", "ai.telemetry.functionId"];
const CONVERSATIONS = ["gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId"];

/** Exports spans promptly. A span is exported when it ends, so its start goes as a log event. */
export class Processor implements SpanProcessor {
  /** Whether anything was queued since the last flush. */
  dirty = false;
  readonly #spans: BatchSpanProcessor | undefined;
  readonly #starts: BatchLogRecordProcessor | undefined;
  #logs: LoggerProvider | undefined;

  constructor(endpoint: string | undefined) {
    const off = (name: string) => variable(name).toLowerCase() === "none";
    if (off("OTEL_TRACES_EXPORTER") || variable("OTEL_SDK_DISABLED").toLowerCase() === "true") {
      return;
    }
    this.#spans = new BatchSpanProcessor(exporter("traces", OTLPTraceExporter, endpoint), {
      scheduledDelayMillis: getNumberFromEnv("OTEL_BSP_SCHEDULE_DELAY") ?? EXPORT_DELAY_MS,
    });
    if (off("OTEL_LOGS_EXPORTER")) return;
    this.#starts = new BatchLogRecordProcessor({
      exporter: exporter("logs", OTLPLogExporter, endpoint),
      scheduledDelayMillis: getNumberFromEnv("OTEL_BLRP_SCHEDULE_DELAY") ?? EXPORT_DELAY_MS,
    });
  }

  onStart(span: Span): void {
    if (!AGENT_MARKS.some((mark) => mark in span.attributes)) return;
    const { traceId, traceFlags } = span.spanContext();
    const agent = AGENT_NAMES.map((key) => span.attributes[key]).find(Boolean);
    if (agent) ofTrace(traceId).agent ||= String(agent);
    const conversation = CONVERSATIONS.map((key) => span.attributes[key]).find(Boolean);
    if (conversation) ofTrace(traceId).conversationId ||= String(conversation);
    if (!this.#starts || !(traceFlags & TraceFlags.SAMPLED)) return;

    // A processor learns its provider's resource only from the spans.
    this.#logs ??= new LoggerProvider({ resource: span.resource, processors: [this.#starts] });
    const parent = span.parentSpanContext?.spanId;
    this.dirty = true;
    this.#logs.getLogger("spanwarden").emit({
      eventName: "spanwarden.span.start",
      timestamp: span.startTime,
      context: trace.setSpan(ROOT_CONTEXT, span),
      attributes: {
        ...span.attributes,
        "spanwarden.span.name": span.name,
        ...(parent && { "spanwarden.span.parent_id": parent }),
      },
    });
  }

  onEnd(span: ReadableSpan): void {
    this.dirty = true;
    this.#spans?.onEnd(span);
  }

  async forceFlush(): Promise<void> {
    this.dirty = false;
    await Promise.allSettled([this.#spans?.forceFlush(), this.#starts?.forceFlush()]);
  }

  async shutdown(): Promise<void> {
    await Promise.allSettled([this.#spans?.shutdown(), this.#starts?.shutdown()]);
  }
}

function exporter<T>(
  signal: "traces" | "logs",
  Http: new (config: { url?: string; headers: Record<string, string> }) => T,
  endpoint: string | undefined,
): T {
  const headers = endpoint ? settings().headers : exportHeaders(signal);
  const protocol =
    variable(`OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_PROTOCOL`) ||
    variable("OTEL_EXPORTER_OTLP_PROTOCOL");
  if (protocol.toLowerCase() !== "grpc") {
    return new Http({ url: endpoint && `${endpoint.replace(/\/$/, "")}/v1/${signal}`, headers });
  }
  // gRPC is large and seldom wanted, so its packages are optional peers.
  const require = createRequire(import.meta.url);
  const Grpc =
    signal === "traces"
      ? require("@opentelemetry/exporter-trace-otlp-grpc").OTLPTraceExporter
      : require("@opentelemetry/exporter-logs-otlp-grpc").OTLPLogExporter;
  const metadata = require("@grpc/grpc-js").Metadata.fromHttp2Headers(headers);
  return new Grpc({ url: endpoint, metadata });
}
