// Sends what test_official_sdks.py expects with the official JavaScript SDK, as `OTEL_*` says.

import { metrics, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { logs, SeverityNumber } from "@opentelemetry/api-logs";
import { NodeSDK, metrics as sdkMetrics } from "@opentelemetry/sdk-node";

const exponential = { type: sdkMetrics.AggregationType.EXPONENTIAL_HISTOGRAM };
const sdk = new NodeSDK({ views: [{ instrumentName: "weight", aggregation: exponential }] });
sdk.start();

const tracer = trace.getTracer("shop");
const attributes = { item: "café ☕", count: 3, price: 1.5, gift: true };
tracer.startActiveSpan("checkout", { kind: SpanKind.SERVER, attributes }, (checkout) => {
  tracer.startActiveSpan("charge", (charge) => {
    charge.addEvent("retry").setStatus({ code: SpanStatusCode.ERROR, message: "declined" });
    logs.getLogger("shop").emit({ body: "card declined", severityNumber: SeverityNumber.WARN });
    charge.end();
  });
  checkout.end();
});

const meter = metrics.getMeter("shop");
meter.createCounter("orders").add(7, { region: "eu" });
meter.createGauge("queue").record(2.5);
for (const name of ["latency", "weight"]) {
  const histogram = meter.createHistogram(name);
  histogram.record(4);
  histogram.record(30);
}
await sdk.shutdown();
