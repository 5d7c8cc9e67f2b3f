// Sends what test_official_sdks.py expects with the official Go SDK, as OTEL_* says.
package main

import (
	"context"
	"errors"
	"os"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func exporters(ctx context.Context) (sdktrace.SpanExporter, sdklog.Exporter, sdkmetric.Exporter) {
	if os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" {
		return must(otlptracegrpc.New(ctx)), must(otlploggrpc.New(ctx)), must(otlpmetricgrpc.New(ctx))
	}
	return must(otlptracehttp.New(ctx)), must(otlploghttp.New(ctx)), must(otlpmetrichttp.New(ctx))
}

func main() {
	ctx := context.Background()
	spanExporter, logExporter, metricExporter := exporters(ctx)
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(spanExporter))
	logs := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewBatchProcessor(logExporter)))
	exponential := sdkmetric.NewView(sdkmetric.Instrument{Name: "weight"}, sdkmetric.Stream{
		Aggregation: sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 160, MaxScale: 20},
	})
	metrics := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter)), sdkmetric.WithView(exponential))

	tracer := traces.Tracer("shop")
	inCheckout, checkout := tracer.Start(ctx, "checkout", trace.WithSpanKind(trace.SpanKindServer))
	checkout.SetAttributes(attribute.String("item", "café ☕"), attribute.Int("count", 3),
		attribute.Float64("price", 1.5), attribute.Bool("gift", true))
	inCharge, charge := tracer.Start(inCheckout, "charge")
	charge.AddEvent("retry")
	charge.SetStatus(codes.Error, "declined")
	var record log.Record
	record.SetBody(attribute.StringValue("card declined"))
	record.SetSeverity(log.SeverityWarn)
	logs.Logger("shop").Emit(inCharge, record)
	charge.End()
	checkout.End()

	meter := metrics.Meter("shop")
	must(meter.Int64Counter("orders")).Add(ctx, 7, metric.WithAttributes(attribute.String("region", "eu")))
	must(meter.Float64Gauge("queue")).Record(ctx, 2.5)
	for _, name := range []string{"latency", "weight"} {
		histogram := must(meter.Float64Histogram(name))
		histogram.Record(ctx, 4)
		histogram.Record(ctx, 30)
	}
	must(0, errors.Join(traces.Shutdown(ctx), logs.Shutdown(ctx), metrics.Shutdown(ctx)))
}
