import type { ComponentType } from "preact";
import { AlertsPage } from "../alerts/alerts-page";
import { ApprovalsPage } from "../approvals/approvals-page";
import { HoldPage } from "../approvals/hold-page";
import { AuditPage } from "../audit/audit-page";
import { CostPage } from "../cost/cost-page";
import { DriftPage } from "../drift/drift-page";
import { HomePage } from "../home/home-page";
import { BehavioursPage } from "../learn/behaviours-page";
import { JudgesPage } from "../learn/judges-page";
import { PatternPage } from "../learn/pattern-page";
import { PatternsPage } from "../learn/patterns-page";
import { RunView } from "../run/run-view";
import { ConversationsPage } from "../runs/conversations-page";
import { RunsPage } from "../runs/runs-page";
import { TranscriptPage } from "../runs/transcript-page";
import { TuningPage } from "../tuning/tuning-page";
import type { IconName } from "../ui/icon";
import { Empty, Page } from "../ui/page";
import { LicencesPage } from "./licences-page";

interface Destination {
  path: string;
  title: string;
  icon: IconName;
  /** Follows `g` on the keyboard. */
  key: string;
  List: ComponentType;
  /** The page at `path/{id}`. */
  Item?: ComponentType<{ id: string }>;
}

/** The collector serves the console at each of these paths: see `PAGES` in api/console.rs. */
export const DESTINATIONS: Destination[] = [
  { path: "/", title: "Home", icon: "home", key: "h", List: HomePage },
  { path: "/runs", title: "Runs", icon: "runs", key: "r", List: RunsPage, Item: RunView },
  {
    path: "/conversations",
    title: "Conversations",
    icon: "conversation",
    key: "c",
    List: ConversationsPage,
    Item: TranscriptPage,
  },
  {
    path: "/approvals",
    title: "Approvals",
    icon: "hold",
    key: "a",
    List: ApprovalsPage,
    Item: HoldPage,
  },
  { path: "/alerts", title: "Alerts", icon: "alert", key: "l", List: AlertsPage },
  { path: "/drift", title: "Drift", icon: "drift", key: "d", List: DriftPage },
  { path: "/cost", title: "Cost", icon: "cost", key: "o", List: CostPage },
  {
    path: "/patterns",
    title: "Patterns",
    icon: "pattern",
    key: "p",
    List: PatternsPage,
    Item: PatternPage,
  },
  { path: "/behaviours", title: "Behaviours", icon: "behaviour", key: "b", List: BehavioursPage },
  { path: "/judges", title: "Judges", icon: "judge", key: "u", List: JudgesPage },
  { path: "/tuning", title: "Tuning", icon: "tuning", key: "t", List: TuningPage },
  { path: "/audit", title: "Audit log", icon: "audit", key: "i", List: AuditPage },
];

export function destinationOf(path: string): Destination | undefined {
  return DESTINATIONS.find((it) => it.path === `/${path.split("/")[1]}`);
}

export function Route({ path }: { path: string }) {
  const { List, Item } = destinationOf(path) ?? {};
  const id = path.split("/")[2];
  if (path === "/licences") return <LicencesPage />;
  if (List && !id) return <List />;
  if (Item && id) return <Item key={id} id={id} />;
  return (
    <Page title="Not found">
      <Empty icon="warning" title="There is no such page" />
    </Page>
  );
}
