//! A colony's engine on a simulated disk, with agents that commit in memory.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use colony::{
    Caller, Judgement, Outcome, Problem, ProposalId, Recipe, Role, RuleDraft, RuleId, RunKind, Testing,
    Verdict,
};
use config::{Committer, Limits, PolicyChange, Preset};
use githost::incoming::{Receiver, Strictness};
use githost::object::{Ident, write_commit};
use githost::pack::{Encoder, Form};
use githost::store::{Folder, LocalDisk, ObjectCache, Repository};
use githost::{
    Additions, Entry, IdMap, Kind, Mode, Object, ObjectId, Objects, Overlay, RefName, RepoPath, tree,
};
use hooks::admit::{Options, admit};
use hooks::certify::Sources;
use hooks::inspect::rules::audit;
use notes::{Note, Signer, Signers};
use service::engine::{Action, Applied, Cycle, Engine, Prepared, Stamp};
use service::ops::Worked;
use service::{Index, Indexes};

use super::disk::SimulatedDisk;
use super::suite::Suite;

/// A real sled database, in a folder that goes with it.
pub struct IndexShelf {
    indexes: Indexes,
    count: AtomicUsize,
    _folder: tempfile::TempDir,
}

impl IndexShelf {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let indexes = Indexes::new(
            Folder::create(Arc::new(LocalDisk), folder.path()).unwrap(),
            &config::Storage { index_cache_bytes: 1 << 20, ..Default::default() },
        );
        Self { indexes, count: AtomicUsize::new(0), _folder: folder }
    }

    pub fn empty_index(&self) -> Index {
        self.indexes.of(&format!("c{}", self.count.fetch_add(1, Ordering::Relaxed)).parse().unwrap()).unwrap()
    }
}

pub struct Scenario {
    pub engine: RefCell<Engine>,
    pub suite: Suite,
    signer: Signer,
    /// Seconds since 1970. Each commit takes one.
    clock: Cell<i64>,
    _shelf: Option<IndexShelf>,
}

/// An agent's clone.
#[derive(Clone)]
pub struct Agent<'a> {
    scenario: &'a Scenario,
    name: String,
    pub head: Option<ObjectId>,
    objects: IdMap<Object>,
    options: Vec<String>,
    topic: String,
}

/// What a commit does to a path.
#[derive(Clone, Copy)]
pub enum File<'a> {
    Text(&'a str),
    With(Mode, &'a str),
    Deleted,
}

impl Scenario {
    /// A seeded colony under the `local` preset.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let shelf = IndexShelf::new();
        let scenario = Self::open(&SimulatedDisk::new(0), shelf.empty_index(), 0).unwrap();
        scenario.seed(files).unwrap();
        Self { _shelf: Some(shelf), ..scenario }
    }

    /// `era` keeps the commits of one opening apart from those of another.
    pub fn open(disk: &SimulatedDisk, index: Index, era: i64) -> Result<Self, Problem> {
        let engine = Engine::open(
            Folder::create(Arc::new(disk.clone()), "/colony".as_ref())?,
            &ObjectCache::new(&config::Storage { object_cache_bytes: 1 << 20, ..Default::default() }),
            index,
            jiff::Timestamp::from_second(1_800_000_000 + era * 10_000).unwrap(),
        )?;
        Ok(Self {
            engine: engine.into(),
            suite: Suite::default(),
            signer: Signer::new(&[7; 32]),
            clock: Cell::new(1_800_000_000 + era * 10_000),
            _shelf: None,
        })
    }

    pub fn seed(&self, files: &[(&str, &str)]) -> Result<(), Problem> {
        let local = PolicyChange { preset: Some(Preset::Local), ..PolicyChange::default() };
        self.cycle(|cycle| Ok(cycle.record(cycle.colony().found(RefName::branch("main")?, &local)?)?))?;
        let files: Vec<_> = files.iter().map(|(path, text)| (*path, File::Text(text))).collect();
        let owner = self.agent("owner").commits(&files);
        let actions = vec![Ok(Action::Seed { tip: owner.head.unwrap(), older: Vec::new() })];
        let push = Prepared { caller: Caller::admin(), actions, objects: owner.upload()?, is_atomic: false };
        self.cycle(|cycle| cycle.push(push).remove(0).map(drop))
    }

    /// An agent with a fresh clone.
    pub fn agent(&self, name: &str) -> Agent<'_> {
        Agent {
            scenario: self,
            name: name.into(),
            head: self.tip(),
            objects: IdMap::default(),
            options: Vec::new(),
            topic: "main".into(),
        }
    }

    pub fn cycle<T>(&self, work: impl FnOnce(&mut Cycle<'_>) -> Result<T, Problem>) -> Result<T, Problem> {
        let now = jiff::Timestamp::from_second(self.clock.get()).unwrap();
        let stamp = Stamp { signer: &self.signer, committer: &Committer::default(), now };
        self.engine.borrow_mut().cycle(stamp, work)?.0
    }

    /// Proposes all these heads in one cycle, in order.
    pub fn try_together(&self, agents: &[&Agent<'_>]) -> Result<Vec<Outcome>, Problem> {
        let pushes = agents.iter().map(|agent| agent.prepare()).collect::<Result<Vec<_>, _>>()?;
        let proposed = self.cycle(|cycle| {
            pushes.into_iter().flat_map(|push| cycle.push(push)).collect::<Result<Vec<_>, _>>()
        })?;
        let outcome = |applied| match applied {
            Applied::Proposed { outcome, .. } => self.cycle(|cycle| cycle.outcome(outcome.proposal)),
            other => panic!("{other:?} is no proposal"),
        };
        proposed.into_iter().map(outcome).collect()
    }

    pub fn outcome(&self, id: ProposalId) -> Outcome {
        self.cycle(|cycle| cycle.outcome(id)).unwrap()
    }

    pub fn try_set(&self, change: PolicyChange) -> Result<(), Problem> {
        self.cycle(|cycle| Ok(cycle.record_all(cycle.colony().change_policy(&Caller::admin(), &change)?)?))
    }

    pub fn set(&self, key: &str, value: &str) -> &Self {
        self.try_set(PolicyChange { set: [(key.into(), value.into())].into(), ..PolicyChange::default() })
            .unwrap();
        self
    }

    pub fn use_preset(&self, preset: Preset) {
        self.try_set(PolicyChange { preset: Some(preset), ..PolicyChange::default() }).unwrap();
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.cycle(|cycle| Ok(cycle.record_all(cycle.colony().set_paused(&Caller::admin(), is_paused)?)?))
            .unwrap();
    }

    pub fn judge(&self, name: &str, id: ProposalId, judgement: Judgement) -> Result<Outcome, Problem> {
        let caller = Caller { name: name.parse()?, role: Role::Owner };
        self.cycle(|cycle| cycle.decide(&caller, id, judgement, "Because", &[]))?;
        self.cycle(|cycle| cycle.outcome(id))
    }

    pub fn add_rule(&self, draft: RuleDraft) -> RuleId {
        let add = |cycle: &mut Cycle<'_>| {
            let (rule, context) = (draft.approve(&Caller::admin(), cycle.now())?, cycle.context());
            let files = codemap::files_of(context.objects, context.trunk, |_| true)?;
            let files: Vec<_> = files.into_iter().map(|(path, _)| path).collect();
            let audits =
                audit(context.objects, context.code, context.trunk, &[Arc::new(rule.clone())], &files)?;
            Ok(cycle.add_rule(rule, context.trunk, audits)?.id)
        };
        self.cycle(add).unwrap()
    }

    /// The titles of the unfinished intents.
    pub fn intents(&self) -> Vec<String> {
        self.engine
            .borrow()
            .colony()
            .live_intents(Default::default())
            .map(|live| live.intent.title.clone())
            .collect()
    }

    /// A rename of trunk as it is now, to be proposed.
    pub fn renamer(&self, old: &str, new: &str) -> Result<Prepared, Problem> {
        let (engine, recipe) = (self.engine.borrow(), Recipe::rename(old, new, &["**".into()])?);
        let now = jiff::Timestamp::from_second(self.clock.get()).unwrap();
        Worked::of(
            engine.repository(),
            engine.index(),
            &engine.colony().policy,
            engine.colony().tip()?,
            recipe,
        )?
        .into_push(Caller::admin(), now)
    }

    pub fn push(&self, push: Prepared) -> Outcome {
        let Applied::Proposed { outcome, .. } = self.cycle(|cycle| cycle.push(push).remove(0)).unwrap()
        else {
            panic!("no proposal")
        };
        self.outcome(outcome.proposal)
    }

    /// Runs tests until no more are asked for, and says of which kinds they were.
    pub fn run_tests(&self) -> Vec<RunKind> {
        let mut kinds = Vec::new();
        loop {
            self.cycle(|_| Ok(())).unwrap();
            let jobs = self.engine.borrow_mut().take_jobs();
            let index = self.engine.borrow().index().clone();
            if jobs.is_empty() && !self.engine.borrow().has_work() {
                return kinds;
            }
            for job in jobs {
                let sources = Sources {
                    objects: &self.repository(),
                    history: &index,
                    code: &index.code_map().unwrap(),
                };
                let tried = job.perform(
                    &self.suite,
                    sources,
                    jiff::Timestamp::from_second(self.clock.get()).unwrap(),
                );
                self.cycle(|cycle| Ok(cycle.finish_job(tried)?)).unwrap();
                kinds.push(job.kind);
            }
        }
    }

    /// Gives the server models of these names, which are also their families.
    pub fn with_models(self, names: &[&str]) -> Self {
        let settings = |name: &&str| {
            let fields =
                serde_json::json!({ "provider": "openai", "model": name, "input_usd": 1, "output_usd": 1 });
            (name.to_string(), serde_json::from_value(fields).unwrap())
        };
        self.engine
            .borrow_mut()
            .set_models(Arc::new(models::Models::new(&names.iter().map(settings).collect()).unwrap()));
        self
    }

    /// Answers model calls until no more are made, and says how many there were. `answer` is given the model and the data.
    pub fn answer_models(&self, answer: impl Fn(&str, &str) -> serde_json::Value) -> usize {
        let mut count = 0;
        loop {
            self.cycle(|_| Ok(())).unwrap();
            let calls = self.engine.borrow_mut().take_calls();
            if calls.is_empty() {
                return count;
            }
            for call in calls {
                let answer = Ok(models::Answer::Object(answer(&call.model, &call.prompt.data)));
                let reply = models::Reply { answer, bill: models::Bill { calls: 1, ..Default::default() } };
                self.cycle(|cycle| Ok(cycle.hear(call.subject, reply)?)).unwrap();
                count += 1;
            }
        }
    }

    pub fn wait(&self, time: std::time::Duration) {
        self.clock.set(self.clock.get() + time.as_secs() as i64);
    }

    pub fn testing(&self) -> Testing {
        self.engine.borrow().colony().testing.clone()
    }

    pub fn certified(&self) -> Option<ObjectId> {
        self.repository().target_of(&RefName::branch("certified").unwrap())
    }

    pub fn repository(&self) -> Repository {
        self.engine.borrow().repository().clone()
    }

    pub fn tip(&self) -> Option<ObjectId> {
        self.repository().target_of(&RefName::branch("main").unwrap())
    }

    pub fn entry(&self, path: &str) -> Option<Entry> {
        let repository = self.repository();
        tree::lookup(
            &repository,
            repository.commit(self.tip()?).unwrap().tree,
            &RepoPath::parse(path).unwrap(),
        )
        .unwrap()
    }

    /// A file on trunk.
    pub fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8(self.repository().blob(self.entry(path)?.id).unwrap().into()).unwrap())
    }

    /// The note of trunk's tip.
    pub fn note(&self) -> Note {
        let repository = self.repository();
        let notes = repository.commit(repository.target_of(&notes::notes_ref()).unwrap()).unwrap();
        let blob = notes::tree::all(&repository, notes.tree).unwrap()[&self.tip().unwrap()];
        serde_json::from_slice(&repository.blob(blob).unwrap()).unwrap()
    }

    pub fn signers(&self) -> Signers {
        Signers(vec![("trunk".into(), self.signer.public_key().clone())])
    }
}

impl Agent<'_> {
    pub fn writes(self, path: &str, text: &str) -> Self {
        self.commits(&[(path, File::Text(text))])
    }

    pub fn deletes(self, path: &str) -> Self {
        self.commits(&[(path, File::Deleted)])
    }

    pub fn moves(self, from: &str, to: &str, text: &str) -> Self {
        self.commits(&[(from, File::Deleted), (to, File::Text(text))])
    }

    pub fn reads(self, path: &str) -> Self {
        self.with_option(&format!("read={path}"))
    }

    pub fn appeals(self) -> Self {
        self.with_option("appeal")
    }

    pub fn with_option(mut self, option: &str) -> Self {
        self.options.push(option.into());
        self
    }

    pub fn on_topic(self, topic: &str) -> Self {
        Self { topic: topic.into(), ..self }
    }

    /// The same clone, in another agent's hands.
    pub fn handed_to(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn commits(mut self, files: &[(&str, File<'_>)]) -> Self {
        let time = self.scenario.clock.replace(self.scenario.clock.get() + 1);
        let view = View(&self.objects, self.scenario.repository());
        let mut objects = Overlay::new(&view);
        let mut entry =
            |mode, text: &str| Entry { mode, id: objects.write(Kind::Blob, text.to_owned(), None).unwrap() };
        let edits: Vec<_> = files
            .iter()
            .map(|(path, file)| match file {
                File::Text(text) => (path, Some(entry(Mode::File, text))),
                File::With(Mode::Submodule, name) => (
                    path,
                    Some(Entry {
                        mode: Mode::Submodule,
                        id: ObjectId::of(Kind::Commit, name.as_bytes()).unwrap(),
                    }),
                ),
                File::With(mode, text) => (path, Some(entry(*mode, text))),
                File::Deleted => (path, None),
            })
            .map(|(path, entry)| (RepoPath::parse(path).unwrap(), entry))
            .collect();
        let root = self.head.map_or(ObjectId::EMPTY_TREE, |head| view.commit(head).unwrap().tree);
        let root = tree::edit(&mut objects, root, edits.iter().map(|(path, entry)| (path, *entry))).unwrap();
        let ident = format!("{0} <{0}@example.test> {time} +0000", self.name);
        let commit = write_commit(root, self.head.as_slice(), [Ident(ident.as_bytes()); 2], &[], b"Change\n");
        let head = objects.write(Kind::Commit, commit, None).unwrap();
        let added = objects.into_additions();
        self.objects.extend(added.objects().map(|(id, object)| (id, object.clone())));
        Self { head: Some(head), ..self }
    }

    pub fn propose(&self) -> Outcome {
        self.scenario.try_together(&[self]).unwrap().remove(0)
    }

    #[track_caller]
    pub fn land(self) -> Self {
        let outcome = self.propose();
        assert!(matches!(outcome.verdict, Verdict::Landed(_)), "{outcome:?}");
        self
    }

    /// The verdict as git would print it, without the proposal's id.
    pub fn verdict(&self) -> String {
        let verdict = self.propose().verdict;
        verdict.reason().map_or(verdict.status().into(), |reason| format!("{} {reason}", verdict.status()))
    }

    /// Sends all that this clone has written, as a real pack.
    fn upload(&self) -> Result<Additions, Problem> {
        let mut pack = Encoder::new(self.objects.len())?;
        for object in self.objects.values() {
            pack.add(Form::Whole(object.kind), &object.data);
        }
        let mut receiver = Receiver::new(self.scenario.repository(), Limits::default());
        receiver.feed(&pack.finish()?)?;
        Ok(receiver.finish(self.head.as_slice(), Strictness::New, |_| Ok(None))?)
    }

    fn prepare(&self) -> Result<Prepared, Problem> {
        let (engine, caller) =
            (self.scenario.engine.borrow(), Caller { name: self.name.parse()?, role: Role::Agent });
        let mut objects = Overlay::with(engine.repository(), self.upload()?);
        let (workspace, options) = (caller.name.workspace(&self.topic)?, Options::parse(&self.options)?);
        let admission =
            admit(&mut objects, engine.index(), &caller.name, workspace, self.head.unwrap(), options)?;
        Ok(Prepared {
            caller,
            actions: vec![Ok(Action::Propose(Box::new(admission)))],
            objects: objects.into_additions(),
            is_atomic: false,
        })
    }
}

/// A clone's own objects, and the colony's.
struct View<'a>(&'a IdMap<Object>, Repository);

impl Objects for View<'_> {
    fn find(&self, id: ObjectId) -> githost::Result<Option<Object>> {
        self.0.get(&id).map_or_else(|| self.1.find(id), |object| Ok(Some(object.clone())))
    }
}
