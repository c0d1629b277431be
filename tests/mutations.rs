//! Seeded fuzzing of what parses a client's bytes: each input is taken or refused, and nothing panics.

use githost::incoming::{Receiver, Strictness};
use githost::pack::{Encoder, Form, delta};
use githost::reach::Filter;
use githost::store::Pointer;
use githost::wire::pkt;
use githost::{Kind, ObjectId, Objects};

use crate::support::disk::SimulatedDisk;
use crate::support::lines;
use crate::support::scenario::{IndexShelf, Scenario};

fn mutated(random: &mut fastrand::Rng, sound: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(..4));
        bytes.splice(
            at..end,
            (0..random.usize(..4))
                .map(|_| sound[random.usize(..sound.len())] ^ random.u8(..2))
                .collect::<Vec<_>>(),
        );
    }
    bytes
}

#[test]
fn a_mutated_pack_or_object_is_refused_or_is_whole() {
    let (shelf, disk, mut random) = (IndexShelf::new(), SimulatedDisk::new(0), fastrand::Rng::with_seed(9));
    let repository = Scenario::open(&disk, shelf.empty_index(), 0).unwrap().repository();
    let (old, new) = (lines(40), lines(41));
    let (mut taken, mut refused) = (0, 0);
    for round in 0..6000 {
        // Each part is mutated in turn before it is named, so that checksums do not catch everything.
        let mut part = |number, bytes: &[u8]| {
            if round % 6 == number { mutated(&mut random, bytes) } else { bytes.to_vec() }
        };
        let tree = part(
            0,
            &[b"100644 a\0", &ObjectId::of(Kind::Blob, new.as_bytes()).unwrap().as_bytes()[..]].concat(),
        );
        let ident = "A <a@example.test> 1 +0000";
        let commit = part(
            1,
            format!(
                "tree {}\nauthor {ident}\ncommitter {ident}\n\nA\n",
                ObjectId::of(Kind::Tree, &tree).unwrap()
            )
            .as_bytes(),
        );
        let id = ObjectId::of(Kind::Commit, &commit).unwrap();
        let tag = part(2, format!("object {id}\ntype commit\ntag v\ntagger {ident}\n\nA\n").as_bytes());
        let mut encoder = Encoder::new(5).unwrap();
        let base = encoder.add(Form::Whole(Kind::Blob), old.as_bytes()).offset;
        encoder.add(
            Form::DeltaOnOffset(base),
            &part(3, &delta::encode(old.as_bytes(), new.as_bytes()).unwrap()),
        );
        for (kind, data) in [(Kind::Tree, &tree), (Kind::Commit, &commit), (Kind::Tag, &tag)] {
            encoder.add(Form::Whole(kind), data);
        }
        let pack = part(4, &encoder.finish().unwrap());

        let (mut receiver, mut used) = (Receiver::new(repository.clone(), config::Limits::default()), 0);
        let fed = (1..=pack.len())
            .filter(|end| *end == pack.len() || random.u8(..) < 20)
            .try_for_each(|end| receiver.feed(&pack[used..end]).map(|len| used += len));
        match fed.and_then(|()| receiver.finish(&[id], Strictness::New, |_| Ok(None))) {
            Ok(additions) => {
                let objects = githost::Overlay::with(&repository, additions);
                let selected =
                    githost::reach::select(&objects, &[id], &[], Filter::default()).unwrap().objects;
                assert!(selected.keys().all(|id| objects.find(*id).unwrap().is_some()));
                taken += 1;
            }
            Err(error) => {
                assert_ne!(round % 6, 5, "a sound pack was refused: {error}");
                refused += 1;
            }
        }
    }
    assert!(taken > 1000 && refused > 3000, "{taken} taken, {refused} refused");
}

#[test]
fn mutated_packets_filters_and_pointers_never_panic() {
    let mut random = fastrand::Rng::with_seed(10);
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n", "ab".repeat(32));
    for _ in 0..20_000 {
        let packets = mutated(&mut random, b"0009done\n00010000");
        assert!(
            pkt::parse(&packets).ok().flatten().is_none_or(|(_, len)| (4..=packets.len()).contains(&len))
        );
        let filter = String::from_utf8_lossy(&mutated(
            &mut random,
            "combine:tree%3A2+blob:limit=9999999999gé".as_bytes(),
        ))
        .into_owned();
        assert!(Filter::parse(&filter).ok().is_none_or(|filter| filter != Filter::default()));
        assert!(
            Pointer::parse(&mutated(&mut random, pointer.as_bytes()))
                .is_none_or(|pointer| pointer.blobs().is_ok())
        );
    }
}
