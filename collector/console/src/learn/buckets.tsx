import type { ComponentChildren } from "preact";
import type { BucketSummary } from "../api/schema";
import { plural } from "../format";
import type { Query } from "../router";
import { runsLink } from "../runs/link";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";

/** A link lists runs, so its words count them too. */
export function errorsInRuns({ errors, runs }: { errors: number; runs: number }): string {
  return `${plural(errors, "error")} in ${plural(runs, "run")}`;
}

interface Props {
  bucket: BucketSummary;
  /** The runs that it was counted over. */
  filter: Query;
  children?: ComponentChildren;
}

export function BucketLine({ bucket, filter, children }: Props) {
  const { id, tool, provider, error_type, status, template, last_seen } = bucket;
  const parts = [tool || provider, error_type, status && `HTTP ${status}`].filter(Boolean);
  return (
    <div class="item">
      <div class="grow">
        <div class="mono clamped">{visible(template) || <span class="faint">no message</span>}</div>
        <div class="muted title">
          {parts.map((part) => `${part} · `)}
          <a href={runsLink(filter, { bucket: id })}>{errorsInRuns(bucket)}</a> ·{" "}
          <Ago time={last_seen} />
        </div>
      </div>
      {children}
    </div>
  );
}
