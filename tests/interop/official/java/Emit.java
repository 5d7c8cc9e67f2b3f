import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.logs.Severity;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.autoconfigure.AutoConfiguredOpenTelemetrySdk;
import io.opentelemetry.sdk.metrics.Aggregation;
import io.opentelemetry.sdk.metrics.InstrumentSelector;
import io.opentelemetry.sdk.metrics.View;
import java.util.List;

/** Sends what test_official_sdks.py expects with the official Java SDK, as OTEL_* says. */
final class Emit {
  public static void main(String[] arguments) {
    var weight = InstrumentSelector.builder().setName("weight").build();
    var exponential =
        View.builder().setAggregation(Aggregation.base2ExponentialBucketHistogram()).build();
    var configured =
        AutoConfiguredOpenTelemetrySdk.builder()
            .disableShutdownHook()
            .addMeterProviderCustomizer((meters, config) -> meters.registerView(weight, exponential))
            .build();
    try (var sdk = configured.getOpenTelemetrySdk()) {
      emit(sdk);
    }
  }

  private static void emit(OpenTelemetrySdk sdk) {
    var tracer = sdk.getTracer("shop");
    var checkout = tracer.spanBuilder("checkout").setSpanKind(SpanKind.SERVER).startSpan();
    checkout.setAttribute("item", "café ☕").setAttribute("count", 3);
    checkout.setAttribute("price", 1.5).setAttribute("gift", true);
    var charge = tracer.spanBuilder("charge").setParent(Context.root().with(checkout)).startSpan();
    charge.addEvent("retry").setStatus(StatusCode.ERROR, "declined");
    var record = sdk.getLogsBridge().get("shop").logRecordBuilder();
    record.setContext(Context.root().with(charge));
    record.setBody("card declined").setSeverity(Severity.WARN).emit();
    charge.end();
    checkout.end();

    var meter = sdk.getMeter("shop");
    var region = Attributes.of(AttributeKey.stringKey("region"), "eu");
    meter.counterBuilder("orders").build().add(7, region);
    meter.gaugeBuilder("queue").build().set(2.5);
    for (var name : List.of("latency", "weight")) {
      var histogram = meter.histogramBuilder(name).build();
      histogram.record(4);
      histogram.record(30);
    }
  }
}
