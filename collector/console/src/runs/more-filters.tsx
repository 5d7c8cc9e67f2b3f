import { setQuery, useQuery } from "../router";
import { Dialog } from "../ui/controls";

const FIELDS = {
  user: "User",
  tenant: "Tenant",
  tag: "Tag",
  attribute: "Attribute, as KEY=VALUE",
  failed_evaluation: "Failed the evaluation of this name, or any",
};

/** As a `datetime-local` input holds it. An age such as 24h has no such form. */
function localTime(time: string | undefined): string {
  const date = new Date(time?.includes("T") ? time : Number.NaN);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export function MoreFilters({ columns, onClose }: { columns?: boolean; onClose: () => void }) {
  const query = useQuery();
  const run = (field: (name: string) => string) => {
    const end = (name: string) => {
      if (field(name) === localTime(query[name])) return query[name];
      return field(name) && new Date(field(name)).toISOString();
    };
    const [since, until] = [end("since"), end("until")];
    if (field("since") && field("until") && field("since") >= field("until"))
      throw new Error("The period must start before it ends.");
    if (field("attribute") && !/.=./.test(field("attribute")))
      throw new Error("Write the attribute as KEY=VALUE.");
    const typed = [...Object.keys(FIELDS), "columns"].map((name) => [name, field(name)]);
    setQuery({ ...Object.fromEntries(typed), since, until });
  };
  return (
    <Dialog title="More filters" onClose={onClose} submit={{ label: "Apply", run }}>
      <div class="columns even">
        {Object.entries({ since: "Started from", until: "Started before" }).map(([name, label]) => (
          <label key={name}>
            {label}
            <input
              type="datetime-local"
              step="1"
              name={name}
              defaultValue={localTime(query[name])}
            />
          </label>
        ))}
      </div>
      {Object.entries(FIELDS).map(([name, label]) => (
        <label key={name}>
          {label}
          <input name={name} defaultValue={query[name]} />
        </label>
      ))}
      {columns && (
        <label>
          More columns, with commas between them
          <input
            name="columns"
            placeholder="user, tenant, tags, app.plan"
            defaultValue={query.columns}
          />
        </label>
      )}
    </Dialog>
  );
}
