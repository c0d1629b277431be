//! Choosing work, on the bare state machine and a clock that the test moves.

use std::sync::Arc;

use colony::{
    AgentName, Caller, Code, Colony, Dated, Declaration, Draft, Event, Growth, IntentId, IntentStatus, Past,
    Patch, Proposal, Reason, Record, StuckKind, Submission, Verdict,
};
use githost::tree::Change;
use githost::{ObjectId, RepoPath};
use jiff::{SignedDuration, Timestamp};

struct Hive {
    colony: Colony,
    now: Timestamp,
    declared: usize,
}

fn name(text: &str) -> AgentName {
    text.parse().unwrap()
}

fn path(text: &str) -> RepoPath {
    RepoPath::parse(text).unwrap()
}

impl Hive {
    fn new() -> Self {
        let mut hive = Self {
            colony: Colony::default(),
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            declared: 0,
        };
        hive.record([hive.colony.seed(&Caller::admin(), ObjectId::NULL, Vec::new()).unwrap()]);
        hive
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let consequences = self.colony.apply(&Record { at: self.now, event });
            self.record(consequences);
        }
    }

    fn wait_minutes(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
        let ended = self.colony.pass_time(self.now);
        self.record(ended);
    }

    fn declare_as(&mut self, agent: Option<&str>, footprint: &[&str], priority: u8) -> IntentId {
        self.declared += 1;
        let footprint = footprint.iter().map(ToString::to_string).collect();
        let draft = Draft {
            title: format!("Need {}", self.declared),
            footprint,
            priority: Some(priority),
            ..Draft::default()
        };
        let declaration = Declaration {
            by: name(agent.unwrap_or("ow")),
            is_by_agent: agent.is_some(),
            drafts: vec![(None, draft)],
            is_forced: false,
        };
        let (declared, events) = self.colony.declare(declaration, &Past::new(), self.now).unwrap();
        self.record(events);
        declared[0].id()
    }

    fn declare(&mut self, footprint: &[&str], priority: u8) -> IntentId {
        self.declare_as(None, footprint, priority)
    }

    fn take(&mut self, agent: &str) -> Option<IntentId> {
        let id = self.colony.choose(&name(agent), self.now)?;
        self.record([self.colony.take(&name(agent), id, Vec::new(), Vec::new(), self.now).unwrap()]);
        Some(id)
    }

    fn propose(&mut self, agent: &str, file: &str) -> Arc<Proposal> {
        let (agent, base) = (name(agent), self.colony.tip().unwrap());
        let writes = vec![Change { path: path(file), before: None, after: None }];
        let head = Dated(
            0,
            ObjectId::of(githost::Kind::Blob, &self.colony.next_proposal_id().0.to_le_bytes()).unwrap(),
        );
        let patch = Patch {
            head,
            base,
            base_tree: base.commit,
            commits: Vec::new(),
            writes,
            reads: Vec::new(),
            edits: Vec::new(),
        };
        let (workspace, intent) =
            (agent.workspace(&head.1.to_string()).unwrap(), self.colony.current_intent(&agent));
        let submission = Submission { intent, call: Some(0), ..Submission::plain(workspace, agent, patch) };
        let (id, events) = self.colony.propose(submission, self.now);
        self.record(events);
        self.colony.proposal(id).unwrap().proposal.clone()
    }

    fn land_growing(&mut self, agent: &str, file: &str, grown: Vec<Growth>) {
        let proposal = self.propose(agent, file);
        self.record([proposal.land(
            proposal.patch.head,
            self.colony.tip().unwrap().position + 1,
            &[githost::tree::Change { path: path(file), before: None, after: None }],
            grown,
        )]);
    }

    fn land(&mut self, agent: &str, file: &str) {
        self.land_growing(agent, file, Vec::new());
    }

    fn end(&mut self, agent: &str, file: &str, verdict: fn(Reason) -> Verdict) {
        let proposal = self.propose(agent, file);
        self.record([proposal.end(verdict(Reason::new(Code::StaleRead, "")))]);
    }

    fn status(&self, id: IntentId) -> IntentStatus {
        self.colony.status_of(self.colony.intent(id).unwrap())
    }
}

#[test]
fn need_is_priority_and_age_and_age_is_capped() {
    let mut hive = Hive::new();
    let old = hive.declare(&["old"], 1);
    hive.wait_minutes(10_000);
    let (usual, urgent) = (hive.declare(&["usual"], 3), hive.declare(&["urgent"], 6));
    assert_eq!(
        ["a", "b", "c", "d"].map(|agent| hive.take(agent)),
        [Some(urgent), Some(old), Some(usual), None]
    );
}

#[test]
fn a_claim_keeps_others_off_while_its_agent_is_heard_from_then_fades_then_ends() {
    let mut hive = Hive::new();
    let (held, other) = (hive.declare(&["src/**/*.ts"], 9), hive.declare(&["src/x/a.ts", "b"], 3));
    assert_eq!([hive.take("al"), hive.take("bo")], [Some(held), None]);
    hive.wait_minutes(4);
    hive.colony.hear_from(&name("al"), hive.now);
    hive.wait_minutes(4);
    assert_eq!(hive.take("bo"), None);
    assert_eq!(hive.colony.next_deadline(hive.now), Some(hive.now + SignedDuration::from_mins(1)));
    hive.wait_minutes(1);
    assert_eq!((hive.take("bo"), hive.status(held)), (Some(other), IntentStatus::Held));
    hive.wait_minutes(5);
    assert_eq!(hive.status(held), IntentStatus::Open);
}

#[test]
fn a_change_that_waits_for_a_person_gives_up_its_claims_but_not_its_intent() {
    let mut hive = Hive::new();
    let (first, second) = (hive.declare(&["a"], 9), hive.declare(&["a"], 3));
    hive.take("al");
    let proposal = hive.propose("al", "a").id;
    assert_eq!(hive.take("bo"), None);
    hive.record([Event::Escalated { proposal, escalation: Default::default() }]);
    assert_eq!((hive.take("bo"), hive.status(first)), (Some(second), IntentStatus::Waiting));
}

#[test]
fn an_idle_agent_is_refused_only_when_every_open_intent_is_contended() {
    let (mut hive, mut random) = (Hive::new(), fastrand::Rng::with_seed(5));
    let areas = ["a/1.x", "a/2.x", "a/3.y", "b/1.x", "b/2.y", "c.x", "d.x", "e.x", "a/*.x", "b"];
    let mut refusals = 0;
    for _ in 0..20_000 {
        let agent = format!("a{}", random.u8(..8));
        match (random.u8(..10), hive.colony.lease_of(&name(&agent)).is_some()) {
            (0..2, _) => {
                _ = hive.declare(&random.choose_multiple(areas, 2)[..random.usize(1..=2)], random.u8(..=10))
            }
            (2, _) if random.u8(..20) == 0 => hive.wait_minutes(2),
            (3, true) => hive.record(hive.colony.release(&name(&agent))),
            (4, _) if random.u8(..50) == 0 => {
                hive.colony =
                    serde_json::from_str(&serde_json::to_string(&hive.colony.durable()).unwrap()).unwrap();
                hive.colony.restore(hive.now);
            }
            (_, true) => hive.land(&agent, "elsewhere"),
            (_, false) => {
                let is_free = |id| hive.colony.check_take(&name(&agent), id, &Past::new(), hive.now).is_ok();
                let free: Vec<_> = hive
                    .colony
                    .live_intents(IntentId::default())
                    .map(|live| live.intent.id)
                    .filter(|id| is_free(*id))
                    .collect();
                let taken = hive.take(&agent);
                assert!(taken.map_or(free.is_empty(), |id| free.contains(&id)), "took {taken:?} of {free:?}");
                refusals += usize::from(taken.is_none());
            }
        }
    }
    assert!(refusals > 1000 && hive.colony.tally.landed > 1000);
}

#[test]
fn danger_and_nearness_to_held_files_repel_and_failures_do_not() {
    let mut hive = Hive::new();
    hive.end("x", "rejected", Verdict::Rejected);
    hive.end("x", "returned", Verdict::Returned);
    let held = hive.declare(&["schema"], 3);
    hive.record([hive
        .colony
        .take(&name("al"), held, vec![(path("near"), 100)], Vec::new(), hive.now)
        .unwrap()]);
    let [near, rejected, returned] = ["near", "rejected", "returned"].map(|file| hive.declare(&[file], 3));
    assert_eq!(["b", "c", "d"].map(|agent| hive.take(agent)), [returned, rejected, near].map(Some));
}

#[test]
fn an_import_of_a_held_file_repels_once_it_has_a_weight() {
    let mut hive = Hive::new();
    let held = hive.declare(&["schema"], 3);
    hive.record([hive.colony.take(&name("al"), held, Vec::new(), vec![path("importer")], hive.now).unwrap()]);
    let (importer, other) = (hive.declare(&["importer"], 5), hive.declare(&["other"], 3));
    assert_eq!(hive.colony.choose(&name("bo"), hive.now), Some(importer));
    std::sync::Arc::make_mut(&mut hive.colony.policy).field.import_weight = 4.0;
    assert_eq!(hive.colony.choose(&name("bo"), hive.now), Some(other));
}

#[test]
fn an_intent_that_has_come_back_waits_for_whoever_holds_a_file_that_it_imports() {
    let mut hive = Hive::new();
    let (held, importer) = (hive.declare(&["held"], 3), hive.declare(&["importer"], 3));
    hive.record([hive.colony.take(&name("al"), held, Vec::new(), vec![path("importer")], hive.now).unwrap()]);
    assert_eq!(hive.take("bo"), Some(importer));
    hive.end("bo", "importer", Verdict::Returned);
    assert_eq!(hive.take("bo"), None);
    hive.land("al", "held");
    assert_eq!(hive.take("bo"), Some(importer));
}

#[test]
fn landings_in_a_region_draw_that_agent_back_to_it() {
    let mut hive = Hive::new();
    (0..5).for_each(|_| hive.land("al", "web/a.ts"));
    let (web, _) = (hive.declare(&["web/b.ts"], 3), hive.declare(&["api/b.ts"], 3));
    let mut share =
        |agent| (0..1000).filter(|_| hive.colony.choose(&name(agent), hive.now) == Some(web)).count();
    assert!((750..900).contains(&share("al")) && (430..570).contains(&share("bo")));
}

#[test]
fn a_cascading_region_admits_agents_as_it_lands_and_quiet_files_always() {
    let mut hive = Hive::new();
    let files = ["hot/a.ts", "hot/b.ts", "hot/c.ts", "hot/d.ts"];
    files.iter().for_each(|file| hive.end("x", file, Verdict::Returned));
    files.iter().for_each(|file| _ = hive.declare(&[file], 9));
    let quiet = hive.declare(&["hot/quiet.ts"], 0);
    assert!(hive.colony.contended_regions(1, hive.now)[0].cascading);
    assert_eq!(
        [hive.take("a").map(|_| quiet), hive.take("b"), hive.take("c")],
        [Some(quiet), Some(quiet), None]
    );

    hive.land("x", "hot/z.ts");
    assert_eq!(hive.take("c"), None);
    hive.land("x", "hot/z.ts");
    assert_eq!([hive.take("c").is_some(), hive.take("d").is_some()], [true, false]);
    hive.wait_minutes(4);
    assert!(hive.take("d").is_some());
}

#[test]
fn the_third_agent_declared_intent_in_a_row_and_the_sixth_in_an_hour_wait_for_a_person() {
    let mut hive = Hive::new();
    let chain = ["a", "b", "c"].map(|agent| {
        hive.take(agent);
        let id = hive.declare_as(Some(agent), &[agent], 10);
        (hive.status(id), hive.colony.intent(id).unwrap().intent.priority)
    });
    assert_eq!(chain, [(IntentStatus::Open, 3), (IntentStatus::Open, 3), (IntentStatus::Escalated, 3)]);
    assert_eq!(hive.take("d"), None);

    let mut burst = |minutes| {
        hive.wait_minutes(minutes);
        let id = hive.declare_as(Some("e"), &[], 3);
        hive.status(id) == IntentStatus::Open
    };
    assert_eq!([0, 0, 0, 0, 0, 0, 61].map(&mut burst), [true, true, true, true, true, false, true]);
}

#[test]
fn a_large_file_that_many_agents_grow_is_held_until_it_is_split() {
    let mut hive = Hive::new();
    for step in 0..6 {
        let grown =
            Growth { path: path("big.ts"), before: 30_000 + 3000 * step, after: 33_000 + 3000 * step };
        hive.land_growing(&format!("a{step}"), "big.ts", vec![grown]);
        assert_eq!(hive.colony.offered_intents(), usize::from(step >= 4));
    }
    let later = hive.declare(&["big.ts"], 10);
    let split = hive.take("al").unwrap();
    assert_eq!(hive.colony.intent(split).unwrap().intent.title, "Split big.ts into smaller files");
    hive.wait_minutes(6);
    assert_eq!(hive.take("bo"), None);
    hive.land("al", "big.ts");
    assert_eq!(hive.take("bo"), Some(later));
}

#[test]
fn work_that_has_stopped_moving_is_reported() {
    let mut hive = Hive::new();
    hive.declare(&["a"], 3);
    for _ in 0..3 {
        hive.take("al");
        hive.end("al", "a", Verdict::Returned);
    }
    hive.declare(&["b/c.ts"], 9);
    hive.take("bo");
    let proposal = hive.propose("cy", "c").id;
    hive.record([Event::Escalated { proposal, escalation: Default::default() }]);
    for _ in 0..6 {
        hive.wait_minutes(5);
        hive.colony.hear_from(&name("bo"), hive.now);
    }
    let kinds: Vec<_> =
        hive.colony.stuck(&"demo".parse().unwrap(), hive.now).map(|stuck| stuck.kind).collect();
    assert_eq!(kinds, [StuckKind::Returning, StuckKind::HeldIdle, StuckKind::AwaitsReview]);
}
