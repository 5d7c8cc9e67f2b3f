"""What a sidecar sees: made-up web services, of whose spans one in twenty is an agent's.

For every ten spans there are about four log records and two metric points. Each service exports its
own batches, so a trace that crosses two of them arrives in two requests.
"""

import itertools
import random
import time
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData, SeverityNumber
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    MetricsData,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status, TracesData

import traffic
from traffic import MAX_SPANS, attribute, prose
from workload import Request

SERVICES = ("storefront", "checkout", "catalog", "accounts", "search", "billing")
THINGS = ("orders", "items", "users", "carts", "invoices", "reviews", "offers", "stock")
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{}.0.0.0 Safari/537.36"
AGENT_ROUNDS = 8
SPANS_A_COLLECTION = 600


def pairs(attributes: dict[str, Any]) -> list[KeyValue]:
    return [attribute(key, value) for key, value in attributes.items()]


class Service:
    """One process, with what its SDK has not exported yet."""

    def __init__(self, name: str, rng: random.Random) -> None:
        self.name, self.rng = name, rng
        self.spans: list[Span] = []
        self.logs: list[LogRecord] = []
        self.resource = {
            "service.name": name,
            "service.version": "2.14.1",
            "service.instance.id": rng.randbytes(16).hex(),
            "deployment.environment.name": "production",
            "k8s.namespace.name": "shop",
            "k8s.pod.name": f"{name}-{rng.randbytes(5).hex()}",
            "host.name": f"node-{rng.randrange(40)}",
            "telemetry.sdk.name": "opentelemetry",
            "telemetry.sdk.language": "python",
            "telemetry.sdk.version": "1.38.0",
        }

    def span(self, parent: Span, name: str, kind: Any, attributes: dict[str, Any]) -> Span:
        start = parent.start_time_unix_nano + self.rng.randrange(10**7)
        span = Span(trace_id=parent.trace_id, parent_span_id=parent.span_id, name=name, kind=kind)
        span.span_id, span.flags = self.rng.randbytes(8), 0x100
        span.start_time_unix_nano = start
        span.end_time_unix_nano = start + int(self.rng.lognormvariate(15, 1))
        span.attributes.extend(pairs(attributes))
        self.spans.append(span)
        return span

    def log(self, span: Span, level: str, text: str) -> None:
        at = span.end_time_unix_nano
        record = LogRecord(time_unix_nano=at, observed_time_unix_nano=at, flags=1)
        record.severity_text = level
        record.severity_number = SeverityNumber.Value(f"SEVERITY_NUMBER_{level}")
        record.trace_id, record.span_id = span.trace_id, span.span_id
        record.body.CopyFrom(AnyValue(string_value=text))
        place = {"code.file.path": f"/app/{self.name}/views.py", "code.function.name": "handle"}
        record.attributes.extend(pairs({**place, "code.line.number": 20 + len(span.name)}))
        self.logs.append(record)

    def serve(self, caller: Span, downstream: "Service | None") -> int:
        """Handles one HTTP request, and returns how many spans that made."""
        rng = self.rng
        thing, number, failed = rng.choice(THINGS), rng.randrange(10**6), rng.random() < 0.02
        route, status = f"/api/{thing}/{{id}}", 500 if failed else 200
        request = {
            "http.request.method": "GET",
            "http.route": route,
            "http.response.status_code": status,
            "url.scheme": "https",
            "url.path": f"/api/{thing}/{number}",
            "server.address": f"{self.name}.shop.example",
            "server.port": 443,
            "client.address": f"10.{rng.randrange(4)}.{rng.randrange(256)}.{rng.randrange(256)}",
            "network.protocol.version": "1.1",
            "user_agent.original": BROWSER.format(rng.randrange(130, 140)),
        }
        server = self.span(caller, f"GET {route}", Span.SPAN_KIND_SERVER, request)
        self.log(server, "INFO", f"GET /api/{thing}/{number} answered {status}")
        if failed:
            message = prose(rng, 8)
            frames = "".join(f'  File "/app/{it}.py", line 7, in {it}\n' for it in THINGS)
            error = {"type": "TimeoutError", "message": message, "stacktrace": frames}
            details = pairs({f"exception.{key}": value for key, value in error.items()})
            at = server.end_time_unix_nano
            server.events.add(time_unix_nano=at, name="exception", attributes=details)
            server.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=message))
            self.log(server, "ERROR", message)
        queries = rng.randint(1, 4)
        for table in rng.sample(THINGS, queries):
            query = {
                "db.system.name": "postgresql",
                "db.namespace": self.name,
                "db.query.text": f"SELECT id, name, updated_at FROM {table} WHERE owner_id = $1",
                "db.response.returned_rows": rng.randrange(50),
                "server.address": "db.shop.example",
                "server.port": 5432,
            }
            span = self.span(server, f"SELECT {table}", Span.SPAN_KIND_CLIENT, query)
            if rng.random() < 0.2:
                self.log(span, "INFO", prose(rng, rng.randint(4, 16)))
        if downstream is None:
            return 1 + queries
        call = {
            "http.request.method": "GET",
            "http.response.status_code": 200,
            "url.full": f"https://{downstream.name}.shop.example/api/{thing}/{number}",
            "server.address": f"{downstream.name}.shop.example",
            "server.port": 443,
        }
        client = self.span(server, "GET", Span.SPAN_KIND_CLIENT, call)
        return 2 + queries + downstream.serve(client, None)

    def export(self, at_least: int) -> Iterator[Request]:
        scope = {"name": f"{self.name}.instrumentation", "version": "0.59b0"}
        resource = {"attributes": pairs(self.resource)}
        while len(self.spans) >= at_least:
            spans, self.spans = self.spans[:MAX_SPANS], self.spans[MAX_SPANS:]
            traces = TracesData()
            group = traces.resource_spans.add(resource=resource)
            group.scope_spans.add(scope=scope, spans=spans)
            yield Request("traces", traces.SerializeToString())
        while len(self.logs) >= at_least:
            records, self.logs = self.logs[:MAX_SPANS], self.logs[MAX_SPANS:]
            logs = LogsData()
            logs.resource_logs.add(resource=resource).scope_logs.add(
                scope=scope, log_records=records
            )
            yield Request("logs", logs.SerializeToString())

    def collect(self, start: int, now: int, round_: int) -> Request:
        """120 points: histograms and counters by route and status, and gauges by route."""
        data, rng = MetricsData(), self.rng
        group = data.resource_metrics.add(resource={"attributes": pairs(self.resource)})
        metrics = group.scope_metrics.add(scope={"name": f"{self.name}.meter"}).metrics
        times = {"start_time_unix_nano": start, "time_unix_nano": now}
        durations = metrics.add(
            name="http.server.request.duration", unit="s", description="How long requests took."
        ).histogram
        sizes = metrics.add(name="http.server.response.bytes", unit="By").sum
        sizes.is_monotonic = True
        durations.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
        sizes.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
        active = metrics.add(name="http.server.active_requests", unit="{request}").gauge
        for thing, method in itertools.product(THINGS, ("GET", "POST", "PUT")):
            where = {"http.request.method": method, "http.route": f"/api/{thing}/{{id}}"}
            active.data_points.add(attributes=pairs(where), as_int=rng.randrange(9), **times)
            for status in (200, 500):
                labels = pairs({**where, "http.response.status_code": status})
                counts = [(8 * round_ + rng.randrange(8)) >> n for n in range(len(BOUNDS) + 1)]
                point = durations.data_points.add(attributes=labels, count=sum(counts), **times)
                point.sum, point.min, point.max = sum(counts) * 0.012, 0.001, 1.5
                point.bucket_counts.extend(counts)
                point.explicit_bounds.extend(BOUNDS)
                sizes.data_points.add(attributes=labels, as_int=700 * sum(counts), **times)
        return Request("metrics", data.SerializeToString())


def workload(spans: int = 200_000) -> list[Request]:
    rng, start = random.Random(1), time.time_ns() - 10**12
    services = [Service(name, rng) for name in SERVICES]
    requests: list[Request] = []
    agent: list[Span] = []
    ordinary = of_agents = collections = 0
    while (made := ordinary + of_agents) < spans:
        now = start + made * 10**6
        first, second = rng.sample(services, 2)
        user = Span(trace_id=rng.randbytes(16), start_time_unix_nano=now)
        ordinary += first.serve(user, second if rng.random() < 0.5 else None)
        requests += [*first.export(MAX_SPANS), *second.export(MAX_SPANS)]
        if 19 * of_agents < ordinary:
            agent += traffic.run(rng, AGENT_ROUNDS)
            of_agents += 2 * AGENT_ROUNDS + 1
        if len(agent) >= MAX_SPANS:
            requests.append(Request("traces", traffic.encode(agent[:MAX_SPANS])))
            agent = agent[MAX_SPANS:]
        if collections * SPANS_A_COLLECTION < made:
            round_, turn = divmod(collections, len(services))
            requests.append(services[turn].collect(start, now, round_))
            collections += 1
    requests += [request for service in services for request in service.export(1)]
    return [*requests, *(Request("traces", body) for body in traffic.requests(agent))]
