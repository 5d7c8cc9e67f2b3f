import { getStringFromEnv } from "@opentelemetry/core";

export interface Options {
  /** The OTLP base URL. Overrides `OTEL_EXPORTER_OTLP_ENDPOINT`. */
  endpoint?: string;
  /** Overrides `SPANWARDEN_API`. */
  api?: string;
  /** The ingest token. Overrides `SPANWARDEN_TOKEN`. */
  token?: string;
  /** What a tool does while the gate is away. Overrides `SPANWARDEN_FAIL`. */
  fail?: "open" | "closed";
}

export interface Settings {
  api: string;
  headers: Record<string, string>;
  failClosed: boolean;
  content: boolean;
}

let installed: Settings | undefined;

export function variable(name: string): string {
  return getStringFromEnv(name)?.trim() ?? "";
}

function read(options: Options): Settings {
  const api = options.api || variable("SPANWARDEN_API") || "http://127.0.0.1:4320";
  // Left unchecked, a mistyped address would look like a collector that is away, and fail open.
  if (!/^https?:\/\//i.test(api)) {
    throw new TypeError(`SPANWARDEN_API must start with http:// or https://, not "${api}"`);
  }
  const fail = (options.fail || variable("SPANWARDEN_FAIL") || "open").toLowerCase();
  if (fail !== "open" && fail !== "closed") {
    throw new TypeError(`SPANWARDEN_FAIL must be open or closed, not "${fail}"`);
  }
  const token = options.token || variable("SPANWARDEN_TOKEN");
  const capture = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").toLowerCase();
  return {
    api: api.replace(/\/$/, ""),
    headers: token ? { authorization: `Bearer ${token}` } : {},
    failClosed: fail === "closed",
    content: capture !== "false" && capture !== "no_content",
  };
}

export function install(options: Options): void {
  installed = read(options);
}

export function settings(): Settings {
  return installed ?? read({});
}

function hostOf(url: string): string {
  const whole = url.includes("://") ? url : `http://${url}`;
  const host = URL.canParse(whole) ? new URL(whole).hostname : url;
  return ["127.0.0.1", "[::1]"].includes(host) ? "localhost" : host;
}

/** `OTEL_*` may name another vendor's backend, which must not get our token. */
export function exportHeaders(signal: "traces" | "logs"): Record<string, string> {
  const { api, headers } = settings();
  const own = variable(`OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_ENDPOINT`);
  const host = hostOf(own || variable("OTEL_EXPORTER_OTLP_ENDPOINT") || "localhost");
  if (!headers.authorization || host === hostOf(api)) return headers;
  process.emitWarning(
    `SPANWARDEN_TOKEN is not sent with ${signal} to ${host}, which is not the host of SPANWARDEN_API. ` +
      "If that is a Spanwarden collector, give it to setup() as endpoint.",
    "SpanwardenWarning",
  );
  return {};
}
