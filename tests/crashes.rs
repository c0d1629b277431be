//! Fails the disk at every point of a workload, and checks what recovery finds against what was acknowledged.

use colony::{Judgement, Outcome, Problem, ProposalId, Verdict};
use config::PolicyChange;
use githost::{IdSet, ObjectId, Objects, history, tree};
use service::Index;

use crate::support::assert_says;
use crate::support::disk::{Fault, SimulatedDisk};
use crate::support::scenario::{IndexShelf, Scenario};

/// All that callers have been told.
#[derive(Default)]
struct Acknowledged {
    outcomes: Vec<Outcome>,
    files: Vec<(String, String)>,
}

/// Lands alone and in groups, by merge, by a person and by a pack of its own, with checkpoints that
/// run beside later cycles, one of which leads to a repack. Stops at the first error, as a colony does.
fn work(scenario: &Scenario, era: i64, told: &mut Acknowledged) -> Result<(), Problem> {
    if scenario.tip().is_none() {
        scenario.seed(&[("log.txt", "start\n")])?;
    }
    scenario.try_set(PolicyChange { protect: vec!["deploy".into()], ..PolicyChange::default() })?;
    let (mut checkpoint, mut repack) = (None, None);
    for step in 0..6 {
        // Five megabytes do not fit a journal frame.
        let content = format!("{era} {step}\n").repeat(if (era, step) == (0, 1) { 1_250_000 } else { 100 });
        let (path, log) = (format!("src/{era}/{step}.txt"), scenario.text("log.txt").unwrap());
        let agents = [
            scenario.agent("al").writes(&path, &content),
            scenario.agent("bo").writes("log.txt", &format!("{log}bo {era} {step}\n")),
            scenario.agent("cy").writes("log.txt", &format!("{log}cy {era} {step}\n")),
            scenario
                .agent("di")
                .on_topic(&format!("t{era}-{step}"))
                .writes(&format!("deploy/{era}-{step}"), "x\n"),
        ];
        let outcomes = scenario
            .try_together(&agents.iter().take(if step % 2 == 0 { 4 } else { 1 }).collect::<Vec<_>>())?;
        told.files.push((path, content));
        told.outcomes.extend(outcomes.iter().cloned());
        if let [.., waiting] = &outcomes[..]
            && step == 2
        {
            // Until it is answered, the approval may or may not have happened.
            told.outcomes.pop();
            told.outcomes.push(scenario.judge("owner", waiting.proposal, Judgement::Approve)?);
        }
        match checkpoint.take() {
            None => checkpoint = Some(scenario.engine.borrow_mut().start_checkpoint(step == 2)?),
            Some(write) => repack = repack.or(write()?),
        }
    }
    repack.unwrap().run(&false.into())?;
    Ok(())
}

fn check(scenario: &Scenario, told: &Acknowledged) {
    let (repository, engine) = (scenario.repository(), scenario.engine.borrow().colony().clone());
    assert_eq!(engine.trunk.as_ref().map(|trunk| trunk.tip.commit), scenario.tip());
    let tips: Vec<_> = repository.refs_under(&["refs/"]).into_values().collect();
    for id in history::between(&repository, &[], &tips).unwrap() {
        let commit = repository.commit(id).unwrap();
        let parent = commit
            .parents
            .first()
            .map_or(ObjectId::EMPTY_TREE, |parent| repository.commit(*parent).unwrap().tree);
        for entry in
            tree::changes(&repository, parent, commit.tree).unwrap().iter().filter_map(|change| change.after)
        {
            assert!(repository.kind_of(entry.id).unwrap().is_some());
        }
    }

    let trunk: IdSet =
        history::between(&repository, &[], scenario.tip().as_slice()).unwrap().into_iter().collect();
    for outcome in &told.outcomes {
        assert_eq!(scenario.outcome(outcome.proposal), *outcome);
        assert!(
            outcome
                .verdict
                .commit()
                .map_or(matches!(outcome.verdict, Verdict::Waiting(_)), |commit| trunk.contains(&commit))
        );
    }
    for (path, content) in &told.files {
        assert!(scenario.text(path).as_ref() == Some(content), "{path} is lost");
    }
    if let Some(trunk) = engine.trunk {
        let notes = repository.target_of(&notes::notes_ref());
        let verified =
            notes::verify(&repository, trunk.tip.commit, Some(trunk.seed), notes, &scenario.signers())
                .unwrap();
        assert_eq!((verified.commits as u64, verified.bad), (engine.tally.landed, Vec::new()));
    }
}

/// Fails at `point`, recovers, fails again somewhere in recovery or later work, and ends in a power cut.
fn survive(shelf: &IndexShelf, point: usize, fault: Fault, cuts_power: bool) {
    let seed = (point * 4 + usize::from(cuts_power) * 2 + fault as usize) as u64;
    let (disk, mut told, mut random) =
        (SimulatedDisk::new(seed), Acknowledged::default(), fastrand::Rng::with_seed(seed));
    let mut index: Index = shelf.empty_index();
    for (era, point) in [(0, point), (1, random.usize(..60))] {
        disk.fail_after(point, fault);
        let _ =
            Scenario::open(&disk, index.clone(), era).and_then(|scenario| work(&scenario, era, &mut told));
        if cuts_power || era == 1 {
            disk.cut_power();
            index = shelf.empty_index();
        } else {
            disk.restart();
        }
    }
    check(&Scenario::open(&disk, index, 2).unwrap_or_else(|problem| panic!("seed {seed}: {problem}")), &told);
}

fn survive_every_point(fault: Fault, cuts_power: bool) {
    let (shelf, disk, mut told) = (IndexShelf::new(), SimulatedDisk::new(0), Acknowledged::default());
    work(&Scenario::open(&disk, shelf.empty_index(), 0).unwrap(), 0, &mut told).unwrap();
    assert_eq!(told.outcomes.iter().filter(|outcome| outcome.verdict.commit().is_some()).count(), 13);
    (0..=disk.operations()).for_each(|point| survive(&shelf, point, fault, cuts_power));
}

#[test]
fn a_power_cut_at_any_point_loses_nothing_acknowledged() {
    survive_every_point(Fault::Death, true);
}

#[test]
fn a_kill_at_any_point_loses_nothing_acknowledged() {
    survive_every_point(Fault::Death, false);
}

#[test]
fn a_failed_write_or_sync_at_any_point_loses_nothing_acknowledged() {
    survive_every_point(Fault::Error, false);
}

/// A colony with a checkpoint behind it and three landings in its journal.
fn stored(shelf: &IndexShelf) -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let scenario = Scenario::open(&disk, shelf.empty_index(), 0).unwrap();
    scenario.seed(&[("a", "0\n")]).unwrap();
    scenario.engine.borrow_mut().start_checkpoint(false).unwrap()().unwrap();
    for number in 1..=3 {
        scenario.agent("al").writes("a", &format!("{number}\n")).land();
    }
    disk
}

#[test]
fn a_torn_last_frame_is_set_aside() {
    use githost::store::Disk;
    let shelf = IndexShelf::new();
    let disk = stored(&shelf);
    let journal = disk.find(".journal");
    disk.open(&journal).unwrap().truncate(disk.map(&journal).unwrap().len() as u64 - 5).unwrap();

    let scenario = Scenario::open(&disk, shelf.empty_index(), 1).unwrap();
    assert_eq!(scenario.text("a").unwrap(), "2\n");
    assert!(!disk.map(&disk.find(".torn")).unwrap().is_empty());
    assert_eq!(scenario.agent("al").writes("a", "4\n").propose().proposal, ProposalId(3));
}

#[test]
fn damage_anywhere_else_is_an_error_and_never_a_shorter_history() {
    let shelf = IndexShelf::new();
    for (suffix, offset) in
        [(".journal", 3), (".journal", 33), (".journal", 300), ("snapshot", 40), (".jsonl.gz", 30)]
    {
        let disk = stored(&shelf);
        disk.flip_byte(&disk.find(suffix), offset);
        let folder =
            githost::store::Folder::create(std::sync::Arc::new(disk.clone()), "/colony".as_ref()).unwrap();
        let opened = service::engine::Engine::open(
            folder,
            &githost::store::ObjectCache::new(&config::Storage {
                object_cache_bytes: 1 << 20,
                ..Default::default()
            }),
            shelf.empty_index(),
            jiff::Timestamp::UNIX_EPOCH,
        );
        assert_says(
            &opened.err().unwrap().to_string(),
            &[&disk.find(suffix).display().to_string(), "is damaged"],
        );
    }
}
