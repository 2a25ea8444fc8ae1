// Dead jobs, a page at a time.

/** @import {DeadPage, Job, Queue} from "./api.js" */
import { onClick, onSubmit, smallButton } from "./actions.js";
import { getDead, replay } from "./api.js";
import { Rows, byId, dialog, make, setText } from "./dom.js";
import { count, plural, relative } from "./format.js";
import { describeReplay, openJob } from "./job.js";

const pageSize = 5;

/** @type {DeadPage} */
const noJobs = { jobs: [], total: 0 };

/** The cursors lead to the page on show. The version says when its content may have changed. */
let shown = { name: "", cursors: [""], version: "", page: noJobs };
let replayName = "";

const rows = new Rows(byId("dead"), (/** @type {Job} */ job) => job.id, (job) => {
  const error = make("div", "user two-lines");
  const died = make("td", "number muted");
  const inspect = smallButton("Inspect", "read");
  const again = smallButton("Replay", "admin");
  inspect.ariaLabel = `Inspect job ${job.id}`;
  again.ariaLabel = `Replay job ${job.id}`;
  onClick(inspect, async () => openJob(shown.name, job));
  onClick(again, async () => {
    const message = describeReplay(await replay(shown.name, [job.id]));
    byId("dead-title").focus({ preventScroll: true }); // This row is about to go.
    return message;
  });
  return {
    element: make("tr", "", make("td", "", error), died, make("td", "action two", inspect, again)),
    update(latest) {
      job = latest;
      setText(error, (error.title = job.last_error ?? ""));
      setText(died, job.died_at ? relative(job.died_at) : "");
    },
  };
});

/** Pages carry payloads, so one is fetched again only if it may differ. @param {Queue} queue @returns {Promise<() => void>} shows the page */
export async function loadDead({ name, stats }) {
  const cursors = name === shown.name && stats.dead > 0 ? [...shown.cursors] : [""];
  const cursor = cursors[cursors.length - 1];
  const version = [name, cursor, stats.dead, stats.totals.dead].join(" ");
  const page = stats.dead === 0 ? noJobs : version === shown.version ? shown.page : await getDead(name, cursor, pageSize);
  if (page.jobs.length === 0 && cursors.length > 1) cursors.pop();
  return () => {
    shown = { name, cursors, version, page };
    rows.show(page.jobs);
    setText("dead-count", stats.dead > 0 ? count(stats.dead) : "");
    byId("dead-table").hidden = byId("replay-all").hidden = stats.dead === 0;
    byId("no-dead").hidden = stats.dead > 0;
    byId("dead-pages").hidden = cursors.length === 1 && !page.next;
    byId("dead-back").toggleAttribute("disabled", cursors.length === 1);
    byId("dead-next").toggleAttribute("disabled", !page.next);
  };
}

onClick(byId("dead-back"), async () => {
  if (shown.cursors.length > 1) shown.cursors.pop();
});

onClick(byId("dead-next"), async () => {
  const { next } = shown.page;
  if (next && !shown.cursors.includes(next)) shown.cursors.push(next);
});

onClick(byId("replay-all"), async () => {
  replayName = shown.name;
  setText("replay-text", `This puts ${plural(shown.page.total, "job")} back in ${replayName}, as far as it has room. They start within its limits.`);
  dialog("replay-dialog").showModal();
});

onSubmit("replay-form", async () => {
  const message = describeReplay(await replay(replayName));
  dialog("replay-dialog").close();
  return message;
});
