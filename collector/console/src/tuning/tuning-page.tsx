import { setQuery, useQuery } from "../router";
import { Tabs } from "../ui/controls";
import { Page } from "../ui/page";
import { Ignores } from "./ignores";
import { Normals } from "./normals";

const TABS = { ignores: "Ignored findings", normals: "Each agent's normal" };

export function TuningPage() {
  const tab = useQuery().tab === "normals" ? "normals" : "ignores";
  return (
    <Page
      title="Tuning"
      actions={
        <Tabs label="View" value={tab} options={TABS} onChange={(tab) => setQuery({ tab })} />
      }
    >
      {tab === "normals" ? <Normals /> : <Ignores />}
    </Page>
  );
}
