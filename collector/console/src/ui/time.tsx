import { useEffect, useState } from "preact/hooks";
import { age, exactTime } from "../format";

/** The time, renewed every `everyMs`; never, if that is null. */
export function useNow(everyMs: number | null): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (everyMs === null) return;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={exactTime(time)}>
      {age(time, useNow(20_000))}
    </time>
  );
}
