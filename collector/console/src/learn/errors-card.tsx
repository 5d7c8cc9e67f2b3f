import type { ErrorsInHour } from "../api/schema";
import { count } from "../format";
import { Chart } from "../ui/chart";
import { Card } from "../ui/page";
import { evenly } from "./hours";

export function ErrorsCard({ total, hours }: { total: number; hours: ErrorsInHour[] }) {
  const { times, errors } = evenly(hours);
  return (
    <Card title="Errors" aside={<strong>{count(total)}</strong>}>
      <Chart
        label="Errors over time"
        times={times}
        bars
        format={count}
        lines={[{ label: "errors", tone: "accent", values: errors }]}
      />
    </Card>
  );
}
