// Who this tab acts as. Each tab keeps its own session, so a sign-in elsewhere never changes it. A new tab starts with
// the latest one. It is not a cookie, since a cookie would also go to every other port of this host.

const KEY = `toolhaft-session ${location.pathname}`;

export const session = {
  credential: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  /** The reviewer whose name is on screen. */
  reviewer: null,
  onEnded() {},

  begin(credential) {
    this.credential = credential;
    for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, credential);
  },

  end(reason) {
    sessionStorage.removeItem(KEY);
    if (localStorage.getItem(KEY) === this.credential) localStorage.removeItem(KEY);
    this.credential = null;
    this.onEnded(reason);
  },
};

if (session.credential) sessionStorage.setItem(KEY, session.credential);

/** Whether this reviewer has approved a request already. With a role gained since, they may have more to give. */
export function hasOwnVote({ votes }) {
  const { name, roles } = session.reviewer;
  return votes.some((vote) => vote.reviewer === name && roles.every((role) => vote.roles.includes(role)));
}

/** Calls `take` with each session that another tab begins, until `signal` aborts. */
export function watchOtherTabs(take, signal) {
  addEventListener("storage", ({ key, newValue }) => key === KEY && newValue && take(newValue), { signal });
}
