import type { ComponentChildren } from "preact";
import type { BucketSummary } from "../api/schema";
import { plural } from "../format";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";

export function BucketLine({
  bucket,
  children,
}: {
  bucket: BucketSummary;
  children?: ComponentChildren;
}) {
  const { tool, provider, error_type, status, template, errors, last_seen } = bucket;
  const parts = [tool || provider, error_type, status && `HTTP ${status}`, plural(errors, "error")];
  return (
    <div class="item">
      <div class="grow">
        <div class="mono clamped">{visible(template) || <span class="faint">no message</span>}</div>
        <div class="muted title">
          {parts.filter(Boolean).join(" · ")} · <Ago time={last_seen} />
        </div>
      </div>
      {children}
    </div>
  );
}
