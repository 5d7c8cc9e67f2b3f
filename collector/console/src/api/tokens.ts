import { Cell } from "../cell";

export type Role = "read" | "operate";

export interface Login {
  token: string;
  /** Recorded with the operator's decisions. */
  name: string;
}

export interface Question {
  role: Role;
  /** Whether the collector has just refused a token of this role. */
  refused: boolean;
  answer(login: Login | null): void;
}

function remembered(role: Role): Cell<Login | null> {
  const key = `spanwarden.${role}`;
  const cell = new Cell<Login | null>(JSON.parse(sessionStorage.getItem(key) ?? "null"));
  cell.watchers.add(() => sessionStorage.setItem(key, JSON.stringify(cell.get())));
  return cell;
}

/** Kept for this tab only. A cookie would go along with other sites' requests. */
export const logins = { read: remembered("read"), operate: remembered("operate") };

/** What the token dialog is asking. */
export const question = new Cell<Question | null>(null);

/** The person declined to give the read token, so nothing asks again until they choose to. */
export const locked = new Cell(false);

/** Resolves once there is a read token to try. */
export function unlocked(): Promise<void> {
  return new Promise((resolve) => {
    const watcher = () => {
      if (locked.get()) return;
      locked.watchers.delete(watcher);
      resolve();
    };
    locked.watchers.add(watcher);
    watcher();
  });
}

const asking: Partial<Record<Role, Promise<Login | null>>> = {};

/** Asks the person, once however many requests wait. Null if they decline. */
export function askFor(role: Role, refused: boolean): Promise<Login | null> {
  asking[role] ??= new Promise((resolve) => {
    question.get()?.answer(null);
    logins[role].set(null);
    const asked: Question = {
      role,
      refused,
      answer(login) {
        // The dialog also reports its closing, after the answer.
        if (question.get() !== asked) return;
        delete asking[role];
        logins[role].set(login);
        if (role === "read") locked.set(login === null);
        question.set(null);
        resolve(login);
      },
    };
    question.set(asked);
  });
  return asking[role];
}
