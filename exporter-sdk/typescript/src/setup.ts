import { setTimeout as sleep } from "node:timers/promises";
import { trace } from "@opentelemetry/api";
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from "@opentelemetry/resources";
import type { SpanProcessor } from "@opentelemetry/sdk-trace-base";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { Processor } from "./processor.js";
import { install, type Options, variable } from "./settings.js";
import { nameService } from "./state.js";

let processor: Processor | undefined;

/**
 * Installs a global tracer provider that exports to the collector. `OTEL_SERVICE_NAME` overrides
 * `serviceName`. Calls after the first change nothing.
 */
export function setup(options: Options & { serviceName?: string } = {}): void {
  if (processor) return;
  const name = variable("OTEL_SERVICE_NAME") || options.serviceName;
  const resource = defaultResource()
    .merge(detectResources({ detectors: [envDetector] }))
    .merge(resourceFromAttributes(name ? { "service.name": name } : {}));
  const provider = new NodeTracerProvider({ resource, spanProcessors: [spanProcessor(options)] });
  nameService(String(resource.attributes["service.name"]));
  provider.register();
  // Registering a second provider fails in silence, and no span would ever be exported.
  if (trace.getTracer("spanwarden") !== provider.getTracer("spanwarden")) {
    throw new TypeError(
      "a tracer provider is already registered: give it spanProcessor() in place of setup()",
    );
  }
}

/** In place of `setup`, for the `spanProcessors` of a provider or `NodeSDK` of your own. */
export function spanProcessor(options: Options = {}): SpanProcessor {
  install(options);
  if (!processor) {
    // A flush revives the event loop, after which this is emitted again.
    process.on("beforeExit", () => processor?.dirty && void processor.forceFlush());
  }
  processor = new Processor(options.endpoint);
  return processor;
}

/** Exports what is queued, waiting at most `timeoutMs`. Needed before `process.exit()`. */
export async function flush(timeoutMs = 5000): Promise<void> {
  await Promise.race([processor?.forceFlush(), sleep(timeoutMs, undefined, { ref: false })]);
}
