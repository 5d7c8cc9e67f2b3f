import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useFiringCount } from "../alerts/alert-list";
import { connection } from "../api/events";
import { me } from "../api/me";
import { askFor, locked, question } from "../api/tokens";
import { useAwaitingApproval } from "../approvals/waiting";
import { useCell } from "../cell";
import { useKeys } from "../keys";
import { navigate, usePath } from "../router";
import { Badge, type Tone } from "../ui/badges";
import { failure, IconButton } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Callout, Page, pageTitle } from "../ui/page";
import { Account, ProjectChoice, SignInPage } from "./account";
import { DESTINATIONS, destinationOf, Route } from "./routes";
import { Shortcuts, useGoKeys } from "./shortcuts";
import { switchTheme } from "./theme";
import { TokenDialog } from "./token-dialog";

const CONNECTION = {
  connecting: { tone: "info", text: "Connecting" },
  live: { tone: "good", text: "Live" },
  away: { tone: "critical", text: "Reconnecting" },
};

function Tally({ value, tone }: { value?: number; tone: Tone }) {
  return value ? <Badge tone={tone}>{value > 99 ? "99+" : value}</Badge> : null;
}

function Sidebar({ path, onHelp }: { path: string; onHelp: () => void }) {
  const { tone, text } = CONNECTION[useCell(connection)];
  const title = useCell(pageTitle);
  const waiting = useAwaitingApproval();
  const firing = useFiringCount();
  const counts: Record<string, number | undefined> = {
    "/approvals": waiting,
    "/alerts": firing,
  };
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${title} · Spanwarden`;
  }, [title, waiting]);
  return (
    <nav class="sidebar">
      <a class="brand" href="/" aria-label="Spanwarden">
        <img src="/assets/icon.svg" alt="" width="22" height="22" />
        <span>Spanwarden</span>
      </a>
      <ProjectChoice section={destinationOf(path)?.path ?? "/"} />
      {DESTINATIONS.map((it) => (
        <a
          key={it.path}
          href={it.path}
          title={it.title}
          aria-current={it === destinationOf(path) ? "page" : undefined}
        >
          <Icon name={it.icon} />
          <span>{it.title}</span>
          <Tally value={counts[it.path]} tone={it.path === "/approvals" ? "high" : "info"} />
        </a>
      ))}
      <footer>
        <Account />
        <div class="line">
          <output class={`grow legend ${tone}`} title={text}>
            <span>{text}</span>
          </output>
          <IconButton icon="keyboard" label="Keyboard shortcuts" onClick={onHelp} />
          <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
        </div>
        <a class="faint" href="/licences">
          Licences
        </a>
      </footer>
    </nav>
  );
}

/** A view that cannot be drawn must not take the navigation, and so the approvals, with it. */
function Guarded({ path }: { path: string }) {
  const [error] = useErrorBoundary(reportError);
  if (!error) return <Route path={path} />;
  return (
    <Page title="Something went wrong">
      <Callout tone="critical">The console could not draw this page: {String(error)}</Callout>
    </Page>
  );
}

function Failure({ text }: { text: string }) {
  const toast = useRef<HTMLDivElement>(null);
  // Only a popover shows above an open dialog.
  useLayoutEffect(() => toast.current?.showPopover(), []);
  return (
    <div class="toast" popover="manual" ref={toast}>
      <Callout tone="critical">{text}</Callout>
      <IconButton icon="error" label="Dismiss" onClick={() => failure.set(null)} />
    </div>
  );
}

function Locked() {
  const canSignIn = useCell(me)?.can_sign_in;
  return (
    <div class="item banner">
      <Icon name="lock" />
      <span class="grow">
        Nothing is shown or updated without{" "}
        {canSignIn ? "access to this project" : "the read token"}.
      </span>
      <button type="button" class="primary" onClick={() => askFor("read", false)}>
        {canSignIn ? "Sign in" : "Enter the token"}
      </button>
    </div>
  );
}

export function App() {
  const path = usePath();
  const asked = useCell(question);
  const failed = useCell(failure);
  const isLocked = useCell(locked);
  // A failure is about the page that it happened on.
  useLayoutEffect(() => failure.set(null), [path]);
  const [helping, setHelping] = useState(false);
  const search = () => {
    if (!document.getElementById("search")) navigate("/runs");
    setTimeout(() => document.getElementById("search")?.focus());
  };
  useGoKeys();
  useKeys({ "?": () => setHelping(true), "/": search });
  if (path === "/sign-in") return <SignInPage />;
  return (
    <>
      <Sidebar path={path} onHelp={() => setHelping(true)} />
      <main>
        {isLocked && <Locked />}
        <Guarded key={path} path={path} />
      </main>
      {helping && <Shortcuts onClose={() => setHelping(false)} />}
      {asked && <TokenDialog key={`${asked.role} ${asked.refused}`} question={asked} />}
      {failed && <Failure text={failed} />}
    </>
  );
}
