import { me, signInPath, signOut } from "../api/me";
import { logins } from "../api/tokens";
import { useCell } from "../cell";
import { baseOf, PROJECT } from "../project";
import { useQuery } from "../router";
import { failure, IconButton, Select } from "../ui/controls";
import { Callout } from "../ui/page";

/** Nothing, for somebody who has only the default project. */
export function ProjectChoice({ section }: { section: string }) {
  const projects = useCell(me)?.projects ?? [];
  if ([PROJECT, ...projects].every((it) => it === "default")) return null;
  const open = (project: string) => location.assign(baseOf(project) + section);
  return <Select label="Project" none={null} value={PROJECT} options={projects} onChange={open} />;
}

export function Account() {
  const reader = useCell(me);
  const operator = useCell(logins.operate);
  const leave = () => signOut().catch((error: Error) => failure.set(error.message));
  return (
    <>
      {reader?.signed_in && (
        <div class="line">
          <span class="grow muted title" title={reader.name ?? ""}>
            {reader.name}
          </span>
          <IconButton icon="leave" label="Sign out" onClick={leave} />
        </div>
      )}
      {operator && (
        <div class="line">
          <span class="grow muted">Operating as {operator.name || "operator"}</span>
          <IconButton
            icon="lock"
            label="Forget the operator token"
            onClick={() => logins.operate.set(null)}
          />
        </div>
      )}
    </>
  );
}

/** Where a sign-out and a failed sign-in end. */
export function SignInPage() {
  const { failed, next = "/" } = useQuery();
  // Anybody can write this address, so it must lead to no other site.
  const page = /^\/(?!\/)[!-[\]-~]*$/.test(next) ? next : "/";
  return (
    <main class="sign-in">
      <div class="stack">
        <img src="/assets/icon.svg" alt="" width="40" height="40" />
        <h1>{failed ? "You are not signed in" : "You have signed out"}</h1>
        {failed && <Callout tone="critical">The sign-in failed: {failed}</Callout>}
        <a class="button primary" href={signInPath(true, page)} target="_self">
          Sign in with your account
        </a>
        <a href={page} target="_self">
          Use a token
        </a>
      </div>
    </main>
  );
}
