//! Fixed bounds. Those that an operator may change are in [`crate::Settings`].

use std::time::Duration;

/// Characters in the name of a colony or an agent.
pub const NAME_CHARS: usize = 64;
/// Bytes in the name of a ref.
pub const REF_NAME_BYTES: usize = 1024;
/// Bytes in a path inside a repository.
pub const PATH_BYTES: usize = 4096;
/// Folders nested inside one another.
pub const TREE_DEPTH: usize = 256;
/// Tags that point at tags.
pub const TAG_DEPTH: usize = 32;

/// Objects in one pushed pack.
pub const PACK_OBJECTS: u32 = 20_000_000;
/// Deltas stacked on one another in a pushed pack. Git writes no deeper chain.
pub const RECEIVED_DELTA_DEPTH: usize = 4095;
/// Deltas that the server stacks on one another.
pub const WRITTEN_DELTA_DEPTH: u8 = 50;
/// Bytes of an object for which a pack's writer looks for a new delta.
pub const DELTA_OBJECT_BYTES: u64 = 32 << 20;
/// Objects in one Git LFS batch.
pub const LFS_BATCH: usize = 1000;
/// How long the token from `git-lfs-authenticate` lasts.
pub const LFS_TOKEN: Duration = Duration::from_hours(1);
/// Bytes of a pushed pack that stay in memory. A larger one goes to disk as it arrives.
pub const PACK_BYTES_IN_MEMORY: usize = 1 << 20;
/// Unpacked bytes of a push that travel in a journal frame. A larger push keeps its own pack.
pub const JOURNALLED_PUSH_BYTES: usize = 4 << 20;
/// Bytes of existing packs that one checkpoint merges into its own.
pub const MERGED_PACK_BYTES: usize = 64 << 20;
/// The share of a cache that is kept for what has been used again. The rest is for what is new.
pub const CACHE_REUSED_SHARE: f64 = 0.5;
/// Bytes of a git request, not counting its pack.
pub const GIT_REQUEST_BYTES: usize = 32 << 20;
/// Bytes of a REST request.
pub const API_REQUEST_BYTES: usize = 1 << 20;

/// Commits in one proposal.
pub const PROPOSAL_COMMITS: usize = 10_000;
/// Files that one proposal writes.
pub const PROPOSAL_WRITES: usize = 100_000;
/// Paths that one proposal says it read.
pub const PROPOSAL_READS: usize = 10_000;
/// Bytes of one proposal's commit messages together.
pub const MESSAGE_BYTES: usize = 1 << 20;
/// Bytes of a model's name, a title, a reason or a statement of what was not verified.
pub const TEXT_BYTES: usize = 4000;
/// Bytes of a file that is merged, compared or searched line by line.
pub const TEXT_FILE_BYTES: usize = 8 << 20;
/// Pairs of files compared to find the renames in one change.
pub const RENAME_PAIRS: usize = 250_000;
/// Renames of one file that an edit follows.
pub const RENAME_HOPS: usize = 32;
/// Files that a returned change is told about in detail.
pub const QUOTED_FILES: usize = 5;
/// Lines quoted from each of those files.
pub const QUOTED_LINES: usize = 40;
/// Characters kept of each quoted line.
pub const QUOTED_LINE_CHARS: usize = 240;
/// Patterns in `review.protected_paths`.
pub const PROTECTED_PATTERNS: usize = 50;

/// Bytes of a source or data file that is parsed.
pub const PARSED_FILE_BYTES: u64 = 1 << 20;
/// Average bytes in a line, beyond which a script counts as minified.
pub const MINIFIED_LINE_BYTES: usize = 1000;
/// Levels of nesting in a file that is parsed.
pub const SYNTAX_DEPTH: usize = 500;
/// Look-ups spent on following one name through re-exports, and how deep they nest.
pub const TRACE_STEPS: u32 = 20_000;
pub const TRACE_DEPTH: usize = 64;
/// Files and folders of a tree that are looked through for code.
pub const MAPPED_PATHS: usize = 2_000_000;
/// Files, or broken imports, that an answer about the code lists.
pub const LISTED_FILES: usize = 200;
/// Files that an impact is followed through.
pub const IMPACT_FILES: usize = 20_000;
/// Architecture rules in a colony.
pub const RULES: usize = 200;
/// Recipes that are still applied to changes made before them.
pub const RECIPES_KEPT: usize = 64;

/// Bytes kept of what a test run prints.
pub const LOG_BYTES: usize = 256 << 10;
/// Bytes of a run's JUnit reports.
pub const REPORT_BYTES: u64 = 64 << 20;
/// Test runs that a colony remembers, with their logs.
pub const RUNS_KEPT: usize = 200;
/// Failed, flaky or lost tests that are named for one run.
pub const NAMED_TESTS: usize = 50;
/// Landings that are named as having perhaps turned trunk red.
pub const CULPRITS: usize = 20;
/// Trunk commits whose results, here and from outside CI, are kept until they can be certified.
pub const CHECKED_COMMITS: usize = 256;
/// Test files in the quick check of one change, and such checks that run at once in a colony.
pub const QUICK_FILES: usize = 5;
pub const QUICK_RUNS: usize = 3;
/// Test files that decide whether a change's reads still hold, and how often they are run for it.
pub const DECIDING_FILES: usize = 50;
pub const DECIDING_RUNS: u32 = 3;
/// How long the red brake holds changes back.
pub const BRAKE: Duration = Duration::from_mins(15);
/// After how long a run that could not be made, or a setup that failed, is tried again.
pub const RETEST_PAUSE: Duration = Duration::from_secs(60);
/// Results of `tests.setup` that are kept for each colony.
pub const SETUPS_KEPT: usize = 3;
/// Audits that wait for a person, and likewise canaries.
pub const OPEN_AUDITS: usize = 100;
/// Changes of one colony that are before models at once, and the calls to its reflex among them.
pub const HEARINGS: usize = 256;
pub const REFLEX_CALLS: usize = 32;
/// Bytes of the files, before and after, of a change that a model is shown.
pub const HEARD_FILE_BYTES: u64 = 16 << 20;
/// Lines that a change may take away before that counts as destructive.
pub const LARGE_REMOVAL_LINES: usize = 50;
/// Modules in a colony, and the bytes of one.
pub const MODULES: usize = 32;
pub const MODULE_BYTES: usize = 16 << 20;
/// Bytes of files that a check module is given, or that a recipe module may print for one.
pub const MODULE_TEXT_BYTES: u64 = 16 << 20;

/// Undecided proposals of one agent.
pub const UNDECIDED_PER_AGENT: usize = 200;
/// Bytes of an intent's why that are shown to later agents with its landing.
pub const REMEMBERED_WHY_BYTES: usize = 300;

/// Unfinished intents in a colony.
pub const LIVE_INTENTS: usize = 500_000;
/// Bytes of a request that declares intents.
pub const INTENTS_REQUEST_BYTES: usize = 64 << 20;
/// Bytes of an intent's title.
pub const TITLE_BYTES: usize = 300;
/// Entries in an intent's footprint, acceptance or dependencies.
pub const INTENT_LIST_ITEMS: usize = 256;
/// Intents in one page of a list.
pub const INTENT_PAGE: usize = 2000;
pub const DEFAULT_PRIORITY: u8 = 3;
pub const TOP_PRIORITY: u8 = 10;
/// Returns after which an intent counts as stuck.
pub const STUCK_RETURNS: u32 = 3;
/// Agents that race one intent.
pub const CONTEST_PLACES: u8 = 4;
/// Bytes of a losing change's diff that are kept in the winner's note.
pub const ALTERNATIVE_DIFF_BYTES: usize = 16 << 10;
/// Hunks of one change that the resolver is asked to merge.
pub const RESOLVED_HUNKS: usize = 16;
/// Lessons that a colony keeps, the files that one is about, and how many an agent is shown.
pub const LESSONS: usize = 200;
pub const LESSON_FILES: usize = 16;
pub const GUIDE_LESSONS: usize = 5;
/// Bytes of a lesson.
pub const LESSON_BYTES: usize = 400;
/// An agent's paths that are looked at for a heads-up. The trunk writer looks at them all.
pub const HEADS_UP_PATHS: usize = 256;
/// Times that a launched or built-in agent tries one intent, and intents in a row that a run gives up before it stops.
pub const AGENT_TRIES: u32 = 4;
pub const RUN_FAILURES: u32 = 3;
/// Model calls of the built-in agent in one try.
pub const AGENT_TURNS: usize = 60;
/// How long such an agent waits for a server that has gone away.
pub const SERVER_PATIENCE: Duration = Duration::from_mins(2);
/// How often such an agent, or a hook, asks for heads-ups.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// Bytes of one line that an agent program prints, or of a hook's payload.
pub const PROGRAM_LINE_BYTES: usize = 16 << 20;
/// How long an agent's declaration is answered with the intent that it made before.
pub const DECLARE_REPLAY: Duration = Duration::from_mins(10);
/// Declarations remembered for each agent.
pub const DECLARATIONS_KEPT: usize = 32;

/// Agents that a colony remembers.
pub const AGENTS: usize = 200_000;
/// How long an agent that does nothing is remembered.
pub const AGENT_MEMORY: Duration = Duration::from_hours(7 * 24);
/// Takes, and withdrawn changes, remembered for each agent.
pub const TAKES_KEPT: usize = 16;
/// Items of news kept for each agent.
pub const NEWS_ITEMS: usize = 32;
/// How long a lease's git token lasts, if the lease does.
pub const LEASE_TOKEN: Duration = Duration::from_hours(2);
/// How long a tool call may wait. Clients give up after a minute.
pub const TOOL_WAIT: Duration = Duration::from_secs(45);
/// Bytes of a tool call.
pub const TOOL_REQUEST_BYTES: usize = 4 << 20;
/// Bytes of a tool call that comes with no token.
pub const PUBLIC_REQUEST_BYTES: usize = 64 << 10;
/// Bytes of content in a tool's result. Clients cut one of about 25,000 tokens.
pub const TOOL_RESULT_BYTES: usize = 40_000;
/// Items in each list of a tool's result that has no paging.
pub const TOOL_LIST_ITEMS: usize = 10;
/// Paths in one `read`, and files in one `propose`.
pub const INLINE_FILES: usize = 64;
/// Bytes of one file sent with `propose`, and of all of them.
pub const INLINE_FILE_BYTES: usize = 256 << 10;
pub const INLINE_BYTES: usize = 512 << 10;
/// Bytes of files that one `search` looks through before it hands back a cursor.
pub const SEARCHED_BYTES: usize = 64 << 20;
/// Searches that run at once on a server, and that may wait their turn.
pub const RUNNING_SEARCHES: usize = 1;
pub const QUEUED_SEARCHES: usize = 64;
/// Commits of imported history from which co-change is learned.
pub const COCHANGE_COMMITS: usize = 2000;
/// Files in a change beyond which it says nothing about what belongs together.
pub const COCHANGE_FILES: usize = 16;

/// Publications that are looked for in what comes back from upstream.
pub const PUBLICATIONS_KEPT: usize = 16;
/// Times in one round that a merge with upstream is made afresh.
pub const MERGE_TRIES: u32 = 5;
/// The least time between two pushes to GitHub, which advises six a minute at most.
pub const PUSH_PAUSE: Duration = Duration::from_secs(10);
/// How long a published commit's checks are waited for, before a newer one takes its place.
pub const CHECKS_PATIENCE: Duration = Duration::from_hours(1);
/// How long another host may send nothing.
pub const REMOTE_SILENCE: Duration = Duration::from_mins(5);
/// Pages of one list from GitHub's API, and the bytes of one answer.
pub const API_PAGES: u32 = 200;
pub const API_REPLY_BYTES: usize = 32 << 20;
/// Proposals that one cycle of the trunk writer decides.
pub const CYCLE_PROPOSALS: usize = 256;
/// Lanes that a batch passes over before it is closed.
pub const BATCH_SKIPPED_LANES: usize = 32;
/// Requests queued for one colony. Further callers are told to try again.
pub const QUEUED_REQUESTS: usize = 16_384;
/// Trunk tips recently served that are offered to a pusher as common history.
pub const SERVED_TIPS: usize = 32;
/// Landings shown by `ft status`.
pub const LATEST_LANDINGS: usize = 10;
/// Cycles by which a watcher may fall behind before it is told so.
pub const WATCH_BACKLOG_CYCLES: usize = 1024;

/// How long a push waits for its verdict.
pub const VERDICT_WAIT: Duration = Duration::from_secs(60);

/// How often a waiting client hears that the server is still at work.
pub const KEEPALIVE: Duration = Duration::from_secs(5);
/// How long the rest of a refused pack is read, so that its sender gets to see the refusal.
pub const REFUSAL_DRAIN: Duration = Duration::from_secs(5);
/// How long a colony whose storage failed rests before it is opened again.
pub const REOPEN_PAUSE: Duration = Duration::from_secs(1);
/// How long requests in progress get to finish when the server stops.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// How long a sign-in link or a visit to a provider may take, and how long a session then lasts.
pub const SIGN_IN: Duration = Duration::from_mins(10);
pub const SESSION: Duration = Duration::from_hours(14 * 24);
pub const ACCOUNT_MODELS: usize = 10;
/// How much of a file or a diff one page shows.
pub const PAGE_TEXT_BYTES: usize = 512 << 10;
pub const PAGE_LINES: usize = 5000;
pub const PAGE_FILES: usize = 200;
/// How much of a file's earlier versions is compared, to say which landing wrote each line.
pub const GUTTER_BYTES: usize = 4 << 20;
/// The files and folders on one map, and its marks of each kind.
pub const MAP_PLOTS: usize = 1200;
pub const MAP_MARKS: usize = 2000;
/// The folders whose number of files is remembered.
pub const MAP_FOLDERS_KEPT: usize = 100_000;
/// How many events a moment of a replay is made from.
pub const REPLAY_EVENTS: usize = 4000;

/// A node tells the database this often that it lives, and loses its colonies after this long without.
pub const NODE_BEAT: Duration = Duration::from_millis(250);
pub const NODE_LEASE: Duration = Duration::from_secs(3);
/// For how long a node whose own disk has failed is the last to be given a colony.
pub const NODE_UNFIT: Duration = Duration::from_secs(60);
/// How often a node has another find out whether it can be reached.
pub const NODE_REACH: Duration = Duration::from_secs(2);
/// How long the database has for a look at the cluster, and for anything else apart from moving its bytes.
pub const DATABASE_LOOK: Duration = Duration::from_secs(2);
pub const DATABASE_WAIT: Duration = Duration::from_secs(10);
/// How long a request to the object store is tried again, and how long one may stand still.
pub const OBJECTS_RETRY: Duration = Duration::from_secs(5);
pub const OBJECTS_WAIT: Duration = Duration::from_secs(30);
/// An upload that nothing has named after this long is garbage.
pub const UNNAMED_UPLOAD: Duration = Duration::from_hours(24);
/// How long a colony must be quiet before it moves to the node that it belongs on.
pub const HANDOVER_QUIET: Duration = Duration::from_secs(10);
/// How long a node keeps its copy of another node's colony after the last fetch.
pub const REPLICA_IDLE: Duration = Duration::from_hours(1);

/// A test runner says this often that it is at work, and loses its run after this long without.
pub const RUNNER_BEAT: Duration = Duration::from_secs(1);
pub const RUNNER_SILENCE: Duration = Duration::from_secs(10);
/// How many runners may be lost over one run.
pub const RUNNER_TRIES: u32 = 3;
/// How long a runner's request for work is held, and how long a run waits while no runner is connected.
pub const RUNNER_POLL: Duration = Duration::from_secs(20);
pub const RUNNER_ABSENCE: Duration = Duration::from_secs(60);
/// How long a runner may take to fetch a tree, beside the time of the setup and the command.
pub const RUNNER_FETCH: Duration = Duration::from_mins(30);
/// A runner's request, and about how much of a tree one answer carries.
pub const RUNNER_REQUEST_BYTES: usize = 256 << 20;
pub const RUNNER_BATCH_BYTES: usize = 8 << 20;
